# SPDX-License-Identifier: GPL-3.0-or-later
"""The address prefixes and network names of Wi-Fi drones: the shipped table and the user's own."""

import os
import re
import tomllib
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from dronewatch.errors import InputError

FORMAT_VERSION = 1
PATH_VARIABLE = "DRONEWATCH_WIFI_VENDORS"
_SHIPPED = Path(__file__).with_name("vendors.toml")
_KEYS = {"vendor": str, "model": str, "prefixes": list, "ssids": list, "needs_prefix": bool}
_LONGEST_NAME = 60


@dataclass(frozen=True, slots=True)
class Product:
    vendor: str
    model: str
    ssid_pattern: str
    needs_prefix: bool


@dataclass(frozen=True, slots=True)
class Vendors:
    makers: dict[str, str]  # by prefix, in lower-case hexadecimal digits
    products: tuple[Product, ...]

    def maker(self, address: bytes) -> str | None:
        digits = address.hex()
        return next(
            (self.makers[digits[:size]] for size in range(12, 5, -1) if digits[:size] in self.makers), None
        )

    def product(self, ssid: str, maker: str | None) -> Product | None:
        for product in self.products:
            if fnmatchcase(ssid.casefold(), product.ssid_pattern) and (
                maker == product.vendor or not product.needs_prefix
            ):
                return product
        return None


def load_vendors() -> Vendors:
    """The user's entries come before the shipped ones."""
    named = os.environ.get(PATH_VARIABLE)
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "dronewatch", "wifi_vendors.toml")
    own = Path(named or usual).expanduser()
    makers: dict[str, str] = {}
    products: list[Product] = []
    for path in (own, _SHIPPED) if named or own.exists() else (_SHIPPED,):
        try:
            for entry in _entries(path):
                vendor, model = entry["vendor"], entry.get("model", "")
                needs_prefix = entry.get("needs_prefix", False)
                makers = {_prefix(text): vendor for text in entry.get("prefixes", [])} | makers
                products += [
                    Product(vendor, model, _pattern(text), needs_prefix) for text in entry.get("ssids", [])
                ]
        except (OSError, ValueError) as error:
            raise InputError(f"cannot use the Wi-Fi vendor table {path}: {error}") from error
    return Vendors(makers, tuple(products))


def _entries(path: Path) -> list[dict[str, Any]]:
    table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    if table.pop("format_version", None) != FORMAT_VERSION:
        raise ValueError(f"start it with the line format_version = {FORMAT_VERSION}")
    entries = table.pop("drone", [])
    if table or not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise ValueError("start each entry with the line [[drone]]")
    for entry in entries:
        for key, value in entry.items():
            if key not in _KEYS:
                raise ValueError(f"there is no key {key!r}; the keys are {', '.join(_KEYS)}")
            if not isinstance(value, _KEYS[key]):
                raise ValueError(f"{key} must be a {_KEYS[key].__name__}, not {value!r}")
            if isinstance(value, str) and len(value) > _LONGEST_NAME:
                raise ValueError(f"shorten the {key} {value!r} to {_LONGEST_NAME} characters")
        if not entry.get("vendor") or not (entry.get("prefixes") or entry.get("ssids")):
            raise ValueError("give each entry a vendor, and prefixes or ssids")
    return entries


def _prefix(text: object) -> str:
    digits = re.sub(r"[-:.\s]", "", text).lower() if isinstance(text, str) else ""
    if not re.fullmatch(r"[0-9a-f]{6,12}", digits):
        raise ValueError(
            f'write the prefix {text!r} as 6 to 12 hexadecimal digits in quotes, like "A0:14:3D"'
        )
    return digits


def _pattern(text: object) -> str:
    if not isinstance(text, str) or not text.strip("*? "):
        raise ValueError(f'write the SSID {text!r} in quotes and with some fixed text, like "Bebop2-*"')
    return text.strip().casefold()
