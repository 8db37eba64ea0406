# SPDX-License-Identifier: GPL-3.0-or-later
"""The monitor's settings. The flags and the keys of the site file are both made from this one list."""
# ruff: noqa: RUF009

from collections.abc import Collection
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import click

from dronewatch.cli.setting_types import (
    BANDS,
    HERTZ,
    LISTENING,
    PATH,
    POSITION,
    RULE,
    SAMPLE_FORMAT,
    SIZE,
    TEXT,
    Parsed,
    choice,
    number,
    url,
)
from dronewatch.outputs.endpoint import COT_PORTS, HTTP_PORTS, MQTT_PORTS, Endpoint
from dronewatch.outputs.ignore import Rule
from dronewatch.outputs.sensor import check_sensor_id
from dronewatch.radios.bands import Band

TUNING = ("rate", "center", "format", "gain", "antenna", "band")  # these belong to one source


@dataclass(frozen=True)
class Definition:
    """`kind` is None for a switch."""

    kind: Parsed | None
    help: str
    is_repeated: bool = False
    is_secret: bool = False


def _setting(kind: Parsed | None, text: str, default: Any = None, *, secret: bool = False) -> Any:
    definition = Definition(kind, text, default == (), secret)
    return field(default=default, repr=not secret, metadata={"definition": definition})


@dataclass(frozen=True)
class Settings:
    source: tuple[str, ...] = _setting(TEXT, "", ())
    rate: float | None = _setting(HERTZ, "Sample rate, such as 20M, if the source does not state it.")
    center: tuple[float, ...] = _setting(HERTZ, "Centre frequency, once for each band.", ())
    format: str | None = _setting(SAMPLE_FORMAT, "Format of raw samples.")
    gain: float | None = _setting(number("dB", -100, 200), "A radio's gain.")
    antenna: str | None = _setting(TEXT, "A radio's antenna port, such as RX2.")
    band: tuple[Band, ...] | None = _setting(BANDS, "Bands that a radio watches, such as 2.4,5.8,900.")
    model: Path | None = _setting(PATH, "An ONNX model in place of the default one.")
    provider: str = _setting(choice("auto", "cpu", "cuda", "tensorrt"), "Where the model runs.", "auto")
    ignore: tuple[Rule, ...] = _setting(RULE, "Alerts to drop: serial=S, or label=L,frequency=LOW..HIGH.", ())

    json: bool = _setting(None, "Write JSON lines, and nothing else, to standard output.", False)
    bursts: bool = _setting(None, "Report every burst, not only alerts.", False)
    plot: Path | None = _setting(PATH, "Draw a spectrogram with labelled bursts, as a PNG.")
    web: bool | None = _setting(None, "Serve a live web page, on this machine only.")
    web_address: str | None = _setting(Parsed("host:port", TEXT.parse), "Serve the page at this address.")
    web_token: str | None = _setting(TEXT, "What readers of the page must know.", secret=True)

    sensor_id: str | None = _setting(
        Parsed("name", check_sensor_id), "This sensor's name, if not the host's."
    )
    position: tuple[float, float] | None = _setting(POSITION, "Where this sensor stands.")
    radius: float = _setting(number("m", 1, 1e6), "How far it hears, for the map.", 1000.0)

    log: Path | None = _setting(PATH, "Append events to this file, as JSON lines.")
    log_size: int = _setting(SIZE, "Rotate the log at this size. [default: 20MB]", 20_000_000)
    clips: Path | None = _setting(PATH, "Save a SigMF clip of each alert in this folder.")
    clip_quota: int = _setting(SIZE, "The most that clips may take up. [default: 2GB]", 2_000_000_000)
    clip_seconds: float = _setting(number("s", 0.001, 60), "The length of a clip.", 0.1)
    prometheus: Endpoint | None = _setting(LISTENING, "Serve metrics. A port alone means 127.0.0.1.")

    mqtt: Endpoint | None = _setting(url(MQTT_PORTS), "Publish to mqtt[s]://[USER@]HOST:PORT.", secret=True)
    mqtt_password: str | None = _setting(TEXT, "The password of that user.", secret=True)
    mqtt_ca: Path | None = _setting(PATH, "The authority that signed the broker's certificate.")
    mqtt_cert: Path | None = _setting(PATH, "A client certificate for the broker.")
    mqtt_key: Path | None = _setting(PATH, "Its key, if in a file of its own.")
    home_assistant: bool = _setting(None, "Announce the sensor to Home Assistant over MQTT.", True)

    cot: Endpoint | None = _setting(url(COT_PORTS), "Send Cursor on Target to tcp|tls|udp://HOST:PORT.")
    cot_ca: Path | None = _setting(PATH, "The authority that signed the TAK server's certificate.")
    cot_cert: Path | None = _setting(PATH, "A client certificate for the TAK server.")
    cot_key: Path | None = _setting(PATH, "Its key, if in a file of its own.")
    cot_key_password: str | None = _setting(TEXT, "The password of that key.", secret=True)

    webhook: Endpoint | None = _setting(url(HTTP_PORTS), "Post alerts and problems to this URL.", secret=True)
    webhook_token: str | None = _setting(TEXT, "A bearer token for it.", secret=True)
    webhook_ca: Path | None = _setting(PATH, "The authority that signed its certificate.")

    @property
    def serves_page(self) -> bool:
        return self.web_address is not None if self.web is None else self.web


DEFINITIONS: dict[str, Definition] = {each.name: each.metadata["definition"] for each in fields(Settings)}
LISTENING_SETTINGS = ("source", *TUNING, "model", "provider", "ignore")


def key_of(name: str) -> str:
    """As it is spelt in the site file, and after two dashes as a flag."""
    return name.replace("_", "-")


def parameters(names: Collection[str] = DEFINITIONS) -> list[click.Parameter]:
    """What is not given comes out as None or as an empty tuple. A command with a source takes a site file."""
    result = [_parameter(name, DEFINITIONS[name]) for name in names]
    if "source" in names:
        text = "A TOML file with any of these settings. Flags override it."
        result.insert(1, click.Option(["--site"], type=PATH, help=text))
    return result


def _parameter(name: str, definition: Definition) -> click.Parameter:
    key, default, text = key_of(name), getattr(Settings, name), definition.help
    if name == "source":
        return click.Argument([name], nargs=-1, metavar="SOURCE [SOURCE]")
    if definition.kind is None:
        return click.Option([f"--{key}/--no-{key}"], default=None, help=text)
    return click.Option(
        [f"--{key}"],
        type=definition.kind,
        multiple=definition.is_repeated,
        envvar=f"DRONEWATCH_{name.upper()}" if definition.is_secret else None,
        show_envvar=definition.is_secret,
        help=f"{text} [default: {default}]" if isinstance(default, float | str) else text,
    )
