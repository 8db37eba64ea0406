# SPDX-License-Identifier: GPL-3.0-or-later
"""Adds a scene's arrivals to blocks of samples."""

import math
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dronewatch.arrays import Floats, Samples
from dronewatch.sim.emitter import Arrival, Timeline, Tuning
from dronewatch.sim.kernels import RESAMPLE_DELAY, mix_add, resample
from dronewatch.sim.receiver import Receiver

_CACHE_BYTES = 256 << 20
_FILTER_TAIL_SAMPLES = 128
_ECHO_TAIL_S = 2e-6
_LOOK_AHEAD_S = 2e-3  # longer than the margin before any waveform


class _Rendering(NamedTuple):
    samples: Samples
    rate_hz: float
    lead_s: float


class _Sounding(NamedTuple):
    """A waveform at the scene's rate, on its way into one band."""

    samples: Samples
    first_sample: int
    band_index: int
    turns: float
    turns_per_sample: float
    gain: float
    gain_step: float


class Renderer:
    """Keeps recent waveforms, since mixing one in again costs far less than making it."""

    def __init__(
        self, timelines: Sequence[Timeline], receiver: Receiver, rate_hz: float, rng: np.random.Generator
    ) -> None:
        self._timelines, self._receiver, self._rate_hz, self._rng = timelines, receiver, rate_hz, rng
        self._cache: OrderedDict[Hashable, _Rendering] = OrderedDict()
        self._cached_bytes = 0
        self._sounding: list[_Sounding] = []

    def add(self, blocks: Sequence[Samples], first_sample: int, end_s: float) -> None:
        """Adds to one block per band. Blocks come in order; nothing that starts after `end_s` is made."""
        stop_sample = first_sample + len(blocks[0])
        for timeline in self._timelines:
            for arrival in timeline.until(min(stop_sample / self._rate_hz + _LOOK_AHEAD_S, end_s)):
                if arrival.start_s + arrival.transmission.duration_s > 0:
                    self._sounding += [
                        self._sound(timeline, arrival, each) for each in arrival.hearing.tunings
                    ]
        for samples, start, band_index, turns, turns_per_sample, gain, gain_step in self._sounding:
            low, high = max(start, first_sample), min(start + len(samples), stop_sample)
            if low < high:
                mix_add(
                    blocks[band_index][low - first_sample : high - first_sample],
                    samples[low - start :],
                    turns + turns_per_sample * low,
                    turns_per_sample,
                    gain + gain_step * (low - start),
                    gain_step,
                )
        self._sounding = [
            each for each in self._sounding if each.first_sample + len(each.samples) > stop_sample
        ]

    def _sound(self, timeline: Timeline, arrival: Arrival, tuning: Tuning) -> _Sounding:
        rendering = self._rendering(timeline, arrival, tuning)
        if arrival.is_piece:
            rendering = self._at_scene_rate(rendering, arrival.start_s)
        start_s = arrival.start_s - rendering.lead_s
        count = len(rendering.samples)
        amplitude = arrival.hearing.amplitude * (tuning.gain or 1.0)
        gain_db, fading_db = arrival.transmission.gain_db, timeline.channel.fading_db
        first_gain = amplitude * 10 ** ((gain_db + fading_db(start_s)) / 20)
        last_gain = first_gain
        if arrival.is_piece:  # a step in level between pieces would be a seam
            last_gain = amplitude * 10 ** ((gain_db + fading_db(start_s + count / self._rate_hz)) / 20)
        return _Sounding(
            rendering.samples,
            round(start_s * self._rate_hz),
            tuning.band_index,
            arrival.turns,
            tuning.offset_hz / self._rate_hz,
            first_gain,
            (last_gain - first_gain) / count,
        )

    def _rendering(self, timeline: Timeline, arrival: Arrival, tuning: Tuning) -> _Rendering:
        """A packet at the scene's rate. A piece keeps its own, as each repeat falls between other samples."""
        transmission = arrival.transmission
        filtered_at_hz = tuning.offset_hz if tuning.gain is None else None
        key = (timeline, transmission.modulate, filtered_at_hz, arrival.is_piece)
        if rendering := self._cache.get(key):
            self._cache.move_to_end(key)
            return rendering
        waveform, lead_s = timeline.channel.propagate(
            transmission.modulate(),
            transmission.bandwidth_hz,
            arrival.is_piece,
            _FILTER_TAIL_SAMPLES / self._rate_hz + _ECHO_TAIL_S,
            None if filtered_at_hz is None else partial(self._amplitude_response, filtered_at_hz),
            self._rng,
        )
        rendering = _Rendering(
            waveform.samples, waveform.sample_rate_hz * timeline.clock, lead_s / timeline.clock
        )
        if not arrival.is_piece:
            rendering = self._at_scene_rate(rendering, 0.0)
        self._cache[key] = rendering
        self._cached_bytes += rendering.samples.nbytes
        while self._cached_bytes > _CACHE_BYTES:
            self._cached_bytes -= self._cache.popitem(last=False)[1].samples.nbytes
        return rendering

    def _amplitude_response(self, offset_hz: float, frequencies_hz: NDArray[np.float64]) -> Floats:
        return np.sqrt(self._receiver.power_response((frequencies_hz + offset_hz) * (2 / self._rate_hz)))

    def _at_scene_rate(self, rendering: _Rendering, start_s: float) -> _Rendering:
        """Needs no filter: what the receiver's own has let through is meant to fold."""
        earliest_s = start_s - rendering.lead_s + RESAMPLE_DELAY / rendering.rate_hz
        first_s = math.ceil(earliest_s * self._rate_hz) / self._rate_hz
        first = max((first_s - earliest_s) * rendering.rate_hz, 0.0)
        samples = resample(rendering.samples, first, rendering.rate_hz / self._rate_hz)
        return _Rendering(samples, self._rate_hz, start_s - first_s)
