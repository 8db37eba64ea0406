# SPDX-License-Identifier: GPL-3.0-or-later
"""Where the page listens, and who may read it."""

import hmac
import ipaddress
import os
import socket
from urllib.parse import urlsplit

from dronewatch.errors import InputError

DEFAULT_ADDRESS = "127.0.0.1:8642"


def _host_and_port(address: str) -> tuple[str | None, int | None]:
    try:
        parts = urlsplit(f"//{address}")
        if parts.netloc == address and "@" not in address and address.isascii():
            return parts.hostname, parts.port
    except ValueError:
        pass
    return None, None


def _is_loopback(host: str | None) -> bool:
    """Of all names only `localhost` counts, since DNS can point any other anywhere."""
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Access:
    """A checked address and token. Nothing listens until `listen`."""

    def __init__(self, address: str, token: str | None) -> None:
        host, port = _host_and_port(address.strip())
        if not host or port is None:
            raise InputError(
                f"{address!r} is not an address for the web page. Write HOST:PORT, such as {DEFAULT_ADDRESS}."
            )
        if token is None and not _is_loopback(host):
            raise InputError(
                f"other machines could read the web page at {address}. Give it a token with --web-token, "
                f"or keep it on {DEFAULT_ADDRESS}."
            )
        token = token and token.strip()
        if token is not None and not (token and token.isascii() and token.isprintable()):
            raise InputError("the web token is empty or not printable ASCII. Use letters and digits.")
        self._host, self._port = host, port
        self._token = token and token.encode()

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self._host else socket.AF_INET
        host = "127.0.0.1" if self._host == "localhost" else self._host
        try:
            return socket.create_server((host, self._port), family=family)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "No such host"
            raise InputError(
                f"the web page cannot listen on {self._host} port {self._port}: {cause}. "
                "Choose another address or port with --web-address."
            ) from error

    def url(self, listener: socket.socket) -> str:
        """Never holds the token, so it is safe to print."""
        bound, port = listener.getsockname()[:2]
        host = socket.gethostname() if ipaddress.ip_address(bound).is_unspecified else self._host
        return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"

    def allows_host(self, host_header: str) -> bool:
        """Without a token, a web site could read the page by pointing its own name at this machine."""
        return self._token is not None or _is_loopback(_host_and_port(host_header)[0])

    def allows_reader(self, authorization_header: str) -> bool:
        if not self._token:
            return True
        scheme, _, offered = authorization_header.partition(" ")
        matches = hmac.compare_digest(offered.strip().encode(errors="surrogateescape"), self._token)
        return matches and scheme.lower() == "bearer"
