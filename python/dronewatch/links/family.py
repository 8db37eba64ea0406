# SPDX-License-Identifier: GPL-3.0-or-later
"""The published parameters of each drone link family, read from families/*.toml."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from dronewatch.errors import InputError

FORMAT_VERSION = 1
FAMILY_FOLDER = Path(__file__).with_name("families")


class Range(NamedTuple):
    """Equal ends mean that the value is known exactly."""

    low: float
    high: float


@dataclass(frozen=True, slots=True)
class ChannelPlan:
    """Centres from `low_hz` to `high_hz`, `spacing_hz` apart, of which one link uses `count`."""

    low_hz: float
    high_hz: float
    spacing_hz: float
    count: int

    @property
    def centers_hz(self) -> list[float]:
        steps = round((self.high_hz - self.low_hz) / self.spacing_hz)
        return [self.low_hz + step * self.spacing_hz for step in range(steps + 1)]


@dataclass(frozen=True, slots=True)
class Reply:
    """The aircraft's telemetry, once in `every` periods. At offset 0 it takes the control packet's place."""

    offset_s: Range
    duration_s: Range
    every: Range
    shift_hz: float = 0.0  # from the channel of the packet before it


@dataclass(frozen=True, slots=True)
class Mode:
    """One way in which a family transmits. Only a hopping mode is sure to keep its period."""

    name: str
    hopping: bool
    bands: tuple[ChannelPlan, ...]
    period_s: Range
    offsets_s: tuple[float, ...]  # when each of the transmitter's packets starts within a period
    duration_s: Range
    bandwidth_hz: Range
    packets_per_hop: int
    reply: Reply | None
    modulations: tuple[str, ...]  # more than one where the sources leave it open
    parameters: Mapping[str, Range]


@dataclass(frozen=True, slots=True)
class Family:
    label: str
    title: str
    sources: tuple[str, ...]
    modes: tuple[Mode, ...]


@cache
def load_families() -> dict[str, Family]:
    """Every shipped family, by label."""
    return {path.stem: read_family(path) for path in sorted(FAMILY_FOLDER.glob("*.toml"))}


def read_family(path: Path) -> Family:
    """The file's name is the label. Its `common` table holds what the modes do not set themselves."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if table["format_version"] != FORMAT_VERSION:
            raise ValueError(f"format_version must be {FORMAT_VERSION}")
        plans = {name: ChannelPlan(**plan) for name, plan in table["bands"].items()}
        modes = tuple(_mode(table.get("common", {}) | mode, plans) for mode in table["modes"])
        return Family(path.stem, table["title"], tuple(table["sources"]), modes)
    except KeyError as error:
        raise InputError(f"link file {path} lacks {error}; docs/link-families.md lists the keys") from error
    except (TypeError, ValueError) as error:
        raise InputError(f"link file {path} is not valid: {error}") from error


def _mode(table: dict[str, Any], plans: dict[str, ChannelPlan]) -> Mode:
    return Mode(
        name=table.pop("name"),
        hopping=table.pop("hopping", True),
        bands=tuple(plans[name] for name in table.pop("bands")),
        period_s=_range(table.pop("period_s")),
        offsets_s=tuple(table.pop("offsets_s", [0.0])),
        duration_s=_range(table.pop("duration_s")),
        bandwidth_hz=_range(table.pop("bandwidth_hz")),
        packets_per_hop=table.pop("packets_per_hop", 1),
        reply=_reply(**table.pop("reply")) if "reply" in table else None,
        modulations=tuple(table.pop("modulations")),
        parameters={name: _range(value) for name, value in table.items()},
    )


def _reply(offset_s: Any, duration_s: Any, every: Any = 1, shift_hz: float = 0.0) -> Reply:
    return Reply(_range(offset_s), _range(duration_s), _range(every), shift_hz)


def _range(value: float | list[float]) -> Range:
    low, high = value if isinstance(value, list) else (value, value)
    if low > high:
        raise ValueError(f"the range {value} must run from low to high")
    return Range(float(low), float(high))
