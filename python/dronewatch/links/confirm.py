# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs the physical checks and decoders on the bursts of a window."""

from collections.abc import Sequence
from itertools import chain

from dronewatch.dsp.burst import BasebandReader, Burst
from dronewatch.events import Finding
from dronewatch.links.droneid.check import DroneIdCheck
from dronewatch.links.numerology import NumerologyCheck
from dronewatch.links.video_check import VideoCheck
from dronewatch.links.wifi.check import WifiCheck
from dronewatch.links.wifi.vendors import load_vendors


class Confirmer:
    """Serves one stream. Each check has budgets of its own, so that none can starve another."""

    def __init__(self) -> None:
        self._video, self._decoders = VideoCheck(), (DroneIdCheck(), WifiCheck(load_vendors()))
        self._numerology = NumerologyCheck()

    def examine(
        self, bursts: Sequence[Burst], reader: BasebandReader, video_only: bool = False
    ) -> list[list[Finding]]:
        """The findings of each burst. `video_only` spares the decoders a box that is likely bare noise."""
        findings: list[list[Finding]] = [[] for _ in bursts]
        if not bursts:
            return findings
        time_s = max(burst.time_s + burst.duration_s for burst in bursts)
        for check in (self._video, *self._decoders):
            for budget in check.budgets:
                budget.advance(time_s)
        decoded = (
            each for check in self._decoders if not video_only for each in check.examine(bursts, reader)
        )
        for index, finding in chain(self._video.examine(bursts, reader, probing=video_only), decoded):
            findings[index].append(finding)
        return findings

    def subcarrier_spacings_hz(self, bursts: Sequence[Burst], reader: BasebandReader) -> dict[int, float]:
        """By index, for the bursts that prove to have long OFDM symbols."""
        self._numerology.budget.advance(reader.end_s)
        return self._numerology.spacings_hz(bursts, reader)
