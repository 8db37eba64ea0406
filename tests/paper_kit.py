# SPDX-License-Identifier: GPL-3.0-or-later
"""The papers' features worked out the plain way, with numpy and scipy, and signals to try them on."""

import functools

import numpy as np
from block_kit import noise
from dronewatch.dsp.records import PROGRESS
from scipy import signal, stats

RATE_HZ = 40e6
CENTERS_HZ = (2422e6, 2462e6)


def tone(offset_hz, count, rate_hz=RATE_HZ):
    return np.exp(2j * np.pi * offset_hz / rate_hz * np.arange(count)).astype(np.complex64)


def two_bands(count, seed=0):
    """Noise, with a keyed tone in the lower band and a steady one in the upper."""
    keyed = tone(-7.3e6, count) * (np.arange(count) % 7000 < 3000)
    return noise(count, seed) + keyed / np.float32(10), noise(count, seed + 1, 0.02) + tone(
        11.1e6, count
    ) / 20


@functools.cache
def excerpt(recordings, name):
    """Both bands of a real DroneRF excerpt, such as "10000?_0"."""
    paths = sorted(recordings.glob(f"dronerf/excerpts/*/{name}.csv"), reverse=True)
    return tuple(np.loadtxt(path, np.float32, delimiter=",").view(np.complex64) for path in paths)


def frames_of(records):
    return records[records["flags"] & PROGRESS == 0]


def _unit_power(joined):
    return np.concatenate([joined.real, joined.imag]) / np.sqrt(np.mean(np.abs(joined) ** 2))


def _spectrum(bands):
    return np.concatenate([np.fft.fftshift(np.fft.fft(band)) for band in bands])


def _over_median(power):
    bels = np.log10(np.maximum(power, power.max() * 1e-12)).ravel()
    return bels - np.sort(bels)[bels.size // 2]


def dft(bands, form="spectrum"):
    if form != "authors":
        return _unit_power(_spectrum(bands) if form == "spectrum" else np.concatenate(bands))
    size = 4096 // len(bands)
    parts = [np.abs(np.fft.fft((x := band.view(float))[:size] - x.mean()))[: size // 2] for band in bands]
    if len(parts) == 2:
        parts[1] *= parts[0][-10:].mean() / parts[1][:10].mean()
    power = np.concatenate(parts) ** 2
    return np.concatenate([power / power.max(), np.zeros(2048)])


def _welch(samples, size, window="hann"):
    options = {"nperseg": size, "noverlap": 0, "detrend": False, "return_onesided": False}
    return np.fft.fftshift(signal.welch(samples, window=window, **options)[1], axes=-1)


def stft(bands, form="paper"):
    rows, count = 128 // len(bands), len(bands[0])
    if form == "averaged":
        columns = [band[: count // 128 * 128].reshape(128, -1) for band in bands]
        return _over_median(np.vstack([_welch(part, rows).T for part in columns]))
    step, window = 2 * (count // 128), np.ones(2 * (count // 128))
    if form == "paper":
        step, window = 2 * (count * 39 // 5000), signal.windows.hamming(2 * (count * 44 // 5000))
    # Folding a segment to n points samples its full transform at n frequencies, which is done here directly.
    lines = np.exp(-1j * np.pi / rows * np.outer(np.arange(len(window)), np.arange(rows)))
    segments = [np.lib.stride_tricks.sliding_window_view(b.view(float), len(window))[::step] for b in bands]
    return _over_median(np.vstack([np.abs((part[:128] * window) @ lines).T ** 2 for part in segments]))


def psd(bands, bins=1024, window="hann"):
    window = window.replace("rectangular", "boxcar")
    return _over_median(np.concatenate([_welch(band, bins // len(bands), window) for band in bands]))


def td(bands, slices=8):
    joined = np.concatenate(bands) + 0.0
    turns = [np.diff(np.angle(band + 0.0)) / (2 * np.pi) for band in bands]
    frequency = np.concatenate([np.r_[turn[0], turn] for turn in turns])
    frequency = 0.5001 - (0.5001 - frequency) % 1
    energy = np.abs(joined) ** 2
    features = []
    for values in (np.sqrt(energy / energy.mean()), np.angle(joined), frequency):
        for parts in (values.reshape(slices, -1), values[None]):
            shape = [stats.skew(parts, axis=1), stats.kurtosis(parts, axis=1, fisher=False)]
            features.extend(np.transpose([parts.std(axis=1), parts.var(axis=1), *shape]).ravel())
    place, power = (np.arange(2048) + 0.5) / 2048, np.abs(_spectrum(bands)) ** 2
    centroid = np.average(place, weights=energy)
    features += [stats.entropy(energy.reshape(slices, -1).sum(axis=1), base=2), centroid]
    features += [np.average((place - centroid) ** 2, weights=energy)]
    features += [stats.gmean(np.maximum(power / power.sum(), 1e-16)) * 2048, np.average(place, weights=power)]
    return np.array([*features, (np.searchsorted(np.cumsum(power), 0.85 * power.sum()) + 1) / 2048])


# A framer's name and its parameters.
CASES = [
    *(("dft", {"form": form}) for form in ("spectrum", "iq", "authors")),
    *(("stft", {"form": form, "frame_samples": 20_001}) for form in ("paper", "averaged", "cutting")),
    ("psd", {"frame_samples": 9000}),
    ("psd", {"frame_samples": 512, "bins": 256, "window": "rectangular"}),
    ("td", {}),
    ("td", {"slices": 32}),
]
CASE_IDS = ["-".join(map(str, [name, *parameters.values()])) for name, parameters in CASES]


def assert_as_reference(records, framer, name, parameters, bands):
    """Check every frame's time, and the tensors of the first, the last and some between."""
    frames = frames_of(records)
    starts = np.arange(0, len(bands[0]) - framer.frame_samples + 1, framer.hop_samples)
    np.testing.assert_allclose(frames["time_s"], starts / RATE_HZ)
    reference = {"dft": dft, "stft": stft, "psd": psd, "td": td}[name]
    options = {key: value for key, value in parameters.items() if not key.endswith("_samples")}
    for index in set(np.linspace(0, len(starts) - 1, 4).astype(int)):
        frame = [band[starts[index] :][: framer.frame_samples].astype(complex) for band in bands]
        actual, expected = frames["tensor"][index], reference(frame, **options)
        if name in ("stft", "psd"):  # single precision cannot resolve the deepest nulls
            actual, expected = np.maximum(actual, -3), np.maximum(expected, -3)
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=2e-3 if name != "dft" else 1e-5)
