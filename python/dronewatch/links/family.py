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

_FSK_KEYS = ("bit_rate_hz", "deviation_hz", "preamble_bits", "sync_bits")
_DSSS_KEYS = ("chip_rate_hz", "deviation_hz", "chips_per_bit")
MODULATION_KEYS = {
    "fsk": _FSK_KEYS,
    "gfsk": _FSK_KEYS,
    "dsss_fsk": _DSSS_KEYS,
    "dsss_psk": _DSSS_KEYS,
    "lora": ("spreading_factor", "preamble_symbols"),
    "ofdm": ("subcarrier_spacing_hz", "carriers"),
    "fm_video": (),
}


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

    @property
    def centers_hz(self) -> list[float]:
        """Of every channel plan in turn."""
        plans = dict.fromkeys(plan for mode in self.modes for plan in mode.bands)
        return [center_hz for plan in plans for center_hz in plan.centers_hz]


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
        for mode in modes:
            _check(mode)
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


def _check(mode: Mode) -> None:
    """A slip in a file would otherwise show only in the middle of a training run, or not at all."""
    if not mode.modulations or not set(mode.modulations) <= set(MODULATION_KEYS):
        raise ValueError(f"give mode {mode.name} a list of modulations from {', '.join(MODULATION_KEYS)}")
    if unknown := set(mode.parameters).difference(*MODULATION_KEYS.values()):
        raise ValueError(f"there is no key {min(unknown)!r}; docs/link-families.md lists the keys")
    if missing := {key for name in mode.modulations for key in MODULATION_KEYS[name]} - set(mode.parameters):
        raise KeyError(min(missing))
    if not min(mode.duration_s.low, mode.bandwidth_hz.low, mode.packets_per_hop) > 0:
        raise ValueError(f"give mode {mode.name} a duration_s, bandwidth_hz and packets_per_hop above 0")
    ends_s = [offset_s + mode.duration_s.high for offset_s in mode.offsets_s]
    ends_s += [mode.reply.offset_s.high + mode.reply.duration_s.high] if mode.reply else []
    if max(ends_s) > mode.period_s.low:
        raise ValueError(f"the packets of mode {mode.name} must end within its period_s")
    for plan in mode.bands:
        if not (plan.spacing_hz > 0 and 1 <= plan.count <= len(plan.centers_hz)):
            raise ValueError(f"the channels of {plan} must number at least its count")


def _reply(offset_s: Any, duration_s: Any, every: Any = 1, shift_hz: float = 0.0) -> Reply:
    return Reply(_range(offset_s), _range(duration_s), _range(every), shift_hz)


def _range(value: float | list[float]) -> Range:
    low, high = value if isinstance(value, list) else (value, value)
    if low > high:
        raise ValueError(f"the range {value} must run from low to high")
    return Range(float(low), float(high))
