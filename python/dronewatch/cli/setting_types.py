# SPDX-License-Identifier: GPL-3.0-or-later
"""How the text of a flag, or of a key in the site file, becomes a value."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from typing import Any

import click

from dronewatch.disk import home_path
from dronewatch.errors import InputError
from dronewatch.outputs.endpoint import Endpoint, parse_endpoint
from dronewatch.outputs.ignore import RULE_KEYS, Rule
from dronewatch.radios.bands import parse_bands
from dronewatch.units import parse_hz

_BYTES = re.compile(r"(\d{1,15}(?:\.\d+)?)\s*([kmgt])(i?)b?", re.IGNORECASE)


@dataclass(eq=False)
class Parsed(click.ParamType):
    """`toml` holds the types that a site file may give, and `expected` says them in words."""

    name: str
    parse: Callable[[str], Any]
    toml: tuple[type, ...] = (str,)
    expected: str = "text in quotes"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self.parse(str(value))
        except InputError as error:
            self.fail(str(error), param, ctx)


def unknown(word: str, kind: str, known: list[str] | tuple[str, ...]) -> InputError:
    close = get_close_matches(word.lower(), known, 1, 0.5)
    hint = f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(known)}."
    return InputError(f"there is no {kind} {word!r}. {hint}")


def choice(*names: str) -> Parsed:
    def parse(text: str) -> str:
        if text.lower() not in names:
            raise unknown(text, "choice", names)
        return text.lower()

    return Parsed("|".join(names), parse)


def number(unit: str, lowest: float, highest: float) -> Parsed:
    def parse(text: str) -> float:
        value = _float(text.lower().removesuffix(unit.lower()))
        if not lowest <= value <= highest:
            raise InputError(f"{text!r} is not a number from {lowest:g} to {highest:g} {unit}")
        return value

    return Parsed(unit, parse, (int, float, str), "a number")


def url(ports: Mapping[str, int]) -> Parsed:
    return Parsed("url", partial(parse_endpoint, ports=ports))


def rule_from_table(table: Mapping[str, Any]) -> Rule:
    for key, value in table.items():
        if key not in RULE_KEYS:
            raise unknown(key, "key of a rule named", RULE_KEYS)
        if not isinstance(value, str) and not (key == "frequency" and type(value) in (int, float)):
            raise InputError(f"the {key} of a rule must be text in quotes")
    return Rule.from_keys({key: str(value) for key, value in table.items()})


def _float(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _text(text: str) -> str:
    if not text.strip():
        raise InputError("it is empty. Give it a value, or leave it out")
    return text


def _rule(text: str) -> Rule:
    pairs = [item.split("=", 1) for item in text.split(",")]
    table = {pair[0].strip(): pair[-1] for pair in pairs if len(pair) == 2}
    if len(table) != len(pairs):
        raise InputError(f"write {text!r} like serial=ABC123 or label=frsky,frequency=2.40G..2.48G")
    return rule_from_table(table)


def _size_bytes(text: str) -> int:
    if not (match := _BYTES.fullmatch(text.strip())) or not float(match[1]):
        raise InputError(f"{text!r} is not a size: write it with its unit, like 500MB or 2GB")
    return round(float(match[1]) * (1024 if match[3] else 1000) ** ("kmgt".index(match[2].lower()) + 1))


def _position(text: str) -> tuple[float, float]:
    degrees = [_float(each) for each in text.split(",")]
    if len(degrees) != 2 or not (abs(degrees[0]) <= 90 and abs(degrees[1]) <= 180 and any(degrees)):
        raise InputError(f"{text!r} is not a position: give latitude and longitude, like 51.4775,-0.4614")
    return degrees[0], degrees[1]


def _listening(text: str) -> Endpoint:
    host, _, port = text.strip().rpartition(":")
    try:
        return parse_endpoint(f"http://{host or '127.0.0.1'}:{int(port)}", {"http": 0})
    except ValueError:
        raise InputError(f"{text!r} is not an address to listen on: write PORT or HOST:PORT") from None


HERTZ = Parsed("hz", parse_hz, (int, float, str), 'a number, or text like "20M"')
BANDS = Parsed("bands", parse_bands, (str, list, int, float), 'text like "2.4,5.8"')
SAMPLE_FORMAT = choice("cf32", "cs16", "cs8", "cu8", "cf64")
TEXT = Parsed("text", _text)
PATH = Parsed("path", lambda text: home_path(_text(text)))
RULE = Parsed("rule", _rule, (str, dict), "a table that starts with [[ignore]]")
SIZE = Parsed("size", _size_bytes, (str,), 'text with a unit, like "2GB"')
POSITION = Parsed("lat,lon", _position, (list, str), "two numbers, like [51.4775, -0.4614]")
LISTENING = Parsed("[host:]port", _listening, (int, str), 'a port, or "HOST:PORT"')
