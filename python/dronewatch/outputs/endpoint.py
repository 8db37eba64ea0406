# SPDX-License-Identifier: GPL-3.0-or-later
"""Where a destination is on the network, and how to speak TLS to it."""

import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from dronewatch.errors import InputError

MQTT_PORTS = {"mqtt": 1883, "mqtts": 8883}
COT_PORTS = {"tcp": 8087, "tls": 8089, "udp": 6969}
HTTP_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Endpoint:
    """Printed, it leaves out the parts that may be secret."""

    scheme: str
    host: str
    port: int
    target: str = field(default="", repr=False)  # the path and the query
    user: str = field(default="", repr=False)
    password: str = field(default="", repr=False)

    @property
    def is_tls(self) -> bool:
        return self.scheme in ("mqtts", "tls", "https")

    def __str__(self) -> str:
        return f"{self.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


def parse_endpoint(text: str, ports: Mapping[str, int]) -> Endpoint:
    """`ports` holds the schemes, each with its usual port. An error never repeats the text."""
    try:
        url = urlsplit(text.strip())
        # An @ in the path is the end of a password that holds a bare / ? or #.
        is_cut = "@" in url.path + url.query + url.fragment and (ports != HTTP_PORTS or bool(url.fragment))
        if url.scheme in ports and url.hostname and url.port != 0 and not is_cut and " " not in url.netloc:
            return Endpoint(
                url.scheme,
                url.hostname.encode("idna").decode(),
                url.port or ports[url.scheme],
                url.path + (f"?{url.query}" if url.query else ""),
                unquote(url.username or ""),
                unquote(url.password or ""),
            )
    except ValueError:
        pass
    forms = " or ".join(f"{scheme}://HOST:PORT" for scheme in ports)
    raise InputError(f"write the address as {forms}, with any / ? # or @ in a password percent-encoded")


def tls_context(
    endpoint: Endpoint,
    authority: Path | None = None,
    certificate: Path | None = None,
    key: Path | None = None,
    key_password: str | None = None,
) -> ssl.SSLContext | None:
    """None without TLS. The server is always verified: by `authority`, or else by the system's."""
    if not endpoint.is_tls:
        if authority or certificate or key:
            raise InputError(
                f"{endpoint} is not encrypted, but has certificates. Use its TLS form, or drop them."
            )
        return None
    if key and not certificate:
        raise InputError(f"the key {key} needs its certificate. Give that too.")
    try:
        context = ssl.create_default_context(cafile=authority)
    except OSError as error:
        raise InputError(f"{authority} cannot be used: {error.strerror}. Give a PEM certificate.") from error
    try:
        if certificate:
            context.load_cert_chain(certificate, key, key_password or "")  # None would prompt for one
    except OSError as error:
        raise InputError(
            f"{certificate} and its key cannot be used: {error.strerror}. Give both as PEM, and the key's "
            "password if it has one."
        ) from error
    return context
