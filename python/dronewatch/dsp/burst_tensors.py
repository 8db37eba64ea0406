# SPDX-License-Identifier: GPL-3.0-or-later
"""Chooses each burst's excerpt and rate, and has all the bursts of a window measured in one compiled call."""

import math
from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray

from dronewatch.arrays import Floats
from dronewatch.dsp.burst import Burst
from dronewatch.dsp.burst_features import CYCLIC_ROWS, IQ_SAMPLES, MARGIN_S, measure
from dronewatch.dsp.burst_samples import Bands, HeldSamples, ladder_size, slice_spectrum, thinned_size
from dronewatch.dsp.fft import fft_plan

# Digest of the compiled code that this file calls, for numba's cache: 1a7d5e17

_EXCERPT_SAMPLES = 6144
_OVERSAMPLING = 1.4
MOST_INDEPENDENT_SAMPLES = _EXCERPT_SAMPLES / _OVERSAMPLING
_LONGEST_EXCERPT_S = 5e-3
_LONGEST_CYCLIC_SAMPLES = 3072
_PASSBAND = 1.2  # times the burst's width
_NARROWEST_HZ = 100e3

_BURST_FIELDS = ("time_s", "duration_s", "center_hz", "bandwidth_hz", "snr_db", "truncated", "at_band_edge")
_EXCERPT = np.dtype(
    [
        *((field, "f8") for field in _BURST_FIELDS),
        ("start_s", "f8"),
        ("width_bins", "f8"),
        ("rate_hz", "f8"),
        ("input_count", "i8"),
        ("input_size", "i8"),  # with its padding
        ("count", "i8"),
        ("sizes", "i8", (3,)),  # of the forward, the inverse and the cyclic transform
        ("plans", "i8", (3,)),
    ]
)


@njit(cache=True)
def _lay_out(excerpts: NDArray[np.void], input_rate_hz: float) -> None:
    for each in excerpts:
        width_hz = max(each["bandwidth_hz"], _NARROWEST_HZ)
        whole_s = max(each["duration_s"] + 2 * MARGIN_S, 64 / width_hz)
        span_s = min(whole_s, _LONGEST_EXCERPT_S, MOST_INDEPENDENT_SAMPLES / width_hz)
        count = math.ceil(span_s * input_rate_hz)
        size = ladder_size(count if span_s == whole_s else 0.85 * count)
        width_bins = width_hz / input_rate_hz * size
        inverse_size = ladder_size(0.92 * _OVERSAMPLING * width_bins)
        each["start_s"] = each["time_s"] + (each["duration_s"] - whole_s) / 2
        each["input_count"], each["input_size"], each["width_bins"] = min(count, size), size, width_bins
        each["rate_hz"] = input_rate_hz * inverse_size / size
        each["count"] = round(each["input_count"] * each["rate_hz"] / input_rate_hz)
        each["sizes"][0], each["sizes"][1] = thinned_size(size, 2 * round(width_bins)), inverse_size
        each["sizes"][2] = min(ladder_size(float(each["count"])), _LONGEST_CYCLIC_SAMPLES)


@njit(cache=True, nogil=True)
def _fill(excerpts: NDArray[np.void], bands: Bands, excise_tones: bool, rows: Floats, first: int) -> None:
    for index, each in enumerate(excerpts):
        sizes, plans, tensor = each["sizes"], each["plans"], rows[index, first:]
        spectrum = slice_spectrum(
            bands,
            max(each["start_s"], bands.start_s),
            each["input_count"],
            each["input_size"],
            each["center_hz"],
            2 * round(each["width_bins"]),
            plans[0],
        )
        if excise_tones:
            magnitude = np.abs(spectrum)
            spectrum[magnitude > 4 * np.median(magnitude[len(magnitude) // 4 : -len(magnitude) // 4])] = 0
        passband_bins, rate_hz = round(_PASSBAND * each["width_bins"]), each["rate_hz"]
        measure(
            spectrum,
            passband_bins,
            each["count"],
            rate_hz,
            (sizes[1], sizes[2]),
            (plans[1], plans[2]),
            tensor,
        )
        geometry = tensor[2 * IQ_SAMPLES :]
        geometry[0], geometry[1] = math.log(each["bandwidth_hz"] / 1e6), math.log(each["duration_s"] / 1e-3)
        geometry[2], geometry[3] = min(each["snr_db"], 25) / 10, each["truncated"]
        geometry[4] = each["at_band_edge"]
        geometry[5] = math.log(rate_hz / max(each["bandwidth_hz"], _NARROWEST_HZ))


def describe(
    bursts: Sequence[Burst], held: HeldSamples, rows: Floats, first: int = 0, *, excise_tones: bool = False
) -> None:
    """Fill each zeroed row with a burst's tensor, from column `first` on.

    Neither the radio's rate nor its tuning or gain shows in the result.
    """
    excerpts = np.zeros(len(bursts), _EXCERPT)
    for field in _BURST_FIELDS:
        excerpts[field] = [getattr(burst, field) for burst in bursts]
    _lay_out(excerpts, held.bands.sample_rate_hz)
    excerpts["plans"] = np.reshape(
        [
            (fft_plan(forward), fft_plan(inverse, 1, True), fft_plan(cyclic, CYCLIC_ROWS))
            for forward, inverse, cyclic in excerpts["sizes"].tolist()
        ],
        (-1, 3),
    )
    _fill(excerpts, held.bands, excise_tones, rows, first)
