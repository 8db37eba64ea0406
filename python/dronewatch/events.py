# SPDX-License-Identifier: GPL-3.0-or-later
"""What the pipeline's stages tell each other. Field names are the keys of PMT messages and JSON lines."""

from dataclasses import dataclass, field
from typing import Literal

Identity = dict[str, str | int | float]


@dataclass(frozen=True, slots=True)
class Finding:
    """Physical proof that a burst belongs to a drone link: a sync sequence, a line rate, a checksum."""

    label: str
    confidence: float
    evidence: str
    identity: Identity = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Detection:
    """One classified burst or frame.

    `snr_db` is measured in the burst's own band. `truncated` says that the burst went on past its
    start or end, so that `duration_s` is only a lower bound. Only some wide bursts are tested for a
    `subcarrier_spacing_hz`, and only for 15 and 30 kHz.
    """

    label: str
    confidence: float
    time_s: float
    duration_s: float
    center_hz: float
    bandwidth_hz: float
    snr_db: float
    truncated: bool = False
    probabilities: dict[str, float] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    subcarrier_spacing_hz: float | None = None


@dataclass(frozen=True, slots=True)
class Progress:
    """Every detection that starts before `time_s` has been sent. Also names the band listened to."""

    time_s: float
    center_hz: float
    bandwidth_hz: float


@dataclass(frozen=True, slots=True)
class Alert:
    """An emitter starts, changes or ends."""

    state: Literal["start", "update", "end"]
    id: int
    label: str
    severity: Literal["high", "low"]
    confidence: float
    time_s: float
    center_hz: float
    bandwidth_hz: float
    snr_db: float
    evidence: str
    identity: Identity = field(default_factory=dict)
