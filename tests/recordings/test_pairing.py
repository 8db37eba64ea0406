# SPDX-License-Identifier: GPL-3.0-or-later
import io

import numpy as np
import pytest
from dronewatch.errors import InputError
from dronewatch.recordings import open_recordings
from dronewatch.recordings.sigmf_writer import SigmfWriter
from dronewatch.stream import Chunk
from hypothesis import given
from hypothesis import strategies as st
from recording_kit import noise, read_all

RUNS = st.lists(st.tuples(st.integers(1, 40), st.integers(0, 40)), min_size=1, max_size=4)


def save(path, center_hz, runs=((10, 0),), rate_hz=1e6):
    """Each run is a number of samples and the gap after them. Returns the samples on their time line."""
    line, position = np.zeros(400, np.complex64), 0
    with SigmfWriter(path, rate_hz) as writer:
        for count, gap in runs:
            line[position : position + count] = samples = noise(count, seed=position + int(center_hz))
            writer.write(Chunk((samples,), position / rate_hz, (center_hz,), True))
            position += count + gap
    return line


@given(lower_runs=RUNS, upper_runs=RUNS, chunk_samples=st.integers(1, 60))
def test_every_sample_keeps_its_time(tmp_path_factory, lower_runs, upper_runs, chunk_samples):
    folder = tmp_path_factory.mktemp("pair")
    expected = [save(folder / "lower", 1e9, lower_runs), save(folder / "upper", 2e9, upper_runs)]
    pair = open_recordings([folder / "upper", folder / "lower"])
    lines = np.zeros((2, 400), np.complex64)
    for chunk in pair.chunks(chunk_samples):
        start = round(chunk.time_s * 1e6)
        lines[:, start : start + len(chunk.bands[0])] = chunk.bands
        assert chunk.centers_hz == (1e9, 2e9)
    np.testing.assert_array_equal(lines, expected)
    assert read_all(pair).size - pair.padding_samples == np.count_nonzero(expected)


@pytest.mark.parametrize("piped_count", [700, 2500])
def test_a_pipe_of_another_length_loses_nothing(tmp_path, monkeypatch, caplog, piped_count):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(noise(piped_count).tobytes())))
    noise(1500).tofile(tmp_path / "a.cf32")
    pair = open_recordings([tmp_path / "a.cf32", "-"], sample_rate_hz=1e6, sample_format="cf32")
    assert pair.centers_hz == (-0.5e6, 0.5e6)
    assert np.count_nonzero(read_all(pair), axis=1).tolist() == [1500, piped_count]
    assert f"zeros stand in for {abs(piped_count - 1500)} missing" in caplog.text


def test_recordings_that_are_no_pair_are_refused(tmp_path):
    for name, center_hz, rate_hz in [("a", 1e9, 1e6), ("faster", 2e9, 2e6), ("nowhere", 0, 1e6)]:
        save(tmp_path / name, center_hz, rate_hz=rate_hz)
    for names, centers_hz, message in [
        ("a faster", [], "one sample rate"),
        ("a nowhere", [], "only one of"),
        ("a a", [], "same centre"),
        ("a a", [1e9], "two centres"),
        ("a a a", [], "3 recordings"),
    ]:
        with pytest.raises(InputError, match=message):
            open_recordings([tmp_path / name for name in names.split()], centers_hz=centers_hz)
