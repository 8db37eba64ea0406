# SPDX-License-Identifier: GPL-3.0-or-later
import json
from datetime import UTC, datetime

import numpy as np
import pytest
import sigmf
from dronewatch.errors import InputError
from dronewatch.recordings import open_recording
from dronewatch.recordings.sigmf_writer import SigmfWriter
from dronewatch.stream import Annotation, Chunk
from recording_kit import noise, read_all

SAMPLES = noise(1000)
ONE_BAND = Chunk((SAMPLES,), 0.0, (2440e6,))


@pytest.mark.parametrize(("name", "error"), [("cf32", 0), ("cs16", 3e-5), ("cs8", 6e-3), ("cu8", 6e-3)])
def test_two_bands_with_a_gap_read_back_and_validate(tmp_path, name, error):
    start = datetime(2024, 1, 1, tzinfo=UTC)
    centers_hz = (2422e6, 2462e6)
    with SigmfWriter(tmp_path / "new" / "a.1", 1e6, sample_format=name, start_time=start) as writer:
        writer.annotate(Annotation("frsky", 5.0101, 2e-4, 2422.1e6, 1e5, np.int64(3), np.float32(12.5)))
        writer.annotate(Annotation("in the gap", 5.005, 2e-4, 2422e6, 1e5))
        for time_s in (5.0, 5.001, 5.01):
            writer.write(Chunk((SAMPLES, -SAMPLES), time_s, centers_hz, time_s == 5.01))
    recording = open_recording(writer.data_path)
    np.testing.assert_allclose(read_all(recording), np.tile([SAMPLES, -SAMPLES], 3), atol=error)
    assert [(c.time_s, c.follows_gap) for c in recording.chunks()] == [(0, False), (0.01, True)]
    assert (recording.centers_hz, recording.start_time) == (centers_hz, start)
    assert recording.annotations == [Annotation("frsky", 0.0101, 2e-4, 2422.1e6, 1e5, 3, 12.5)]
    library = sigmf.fromfile(str(writer.meta_path))
    library.validate()
    assert library.get_captures()[1]["core:datetime"] == "2024-01-01T00:00:00.010000Z"


def test_a_gap_of_unknown_length_reads_back_as_a_gap(tmp_path):
    with SigmfWriter(tmp_path / "a", 1e6) as writer:
        writer.write(ONE_BAND)
        writer.write(Chunk((SAMPLES,), 0.001, (2440e6,), follows_gap=True))
    assert [chunk.follows_gap for chunk in open_recording(writer.meta_path).chunks()] == [False, True]


@pytest.mark.parametrize("suffix", [".sigmf-meta", ".sigmf-data"])
def test_never_overwrites(tmp_path, suffix):
    (tmp_path / f"a{suffix}").write_text("mine")
    with pytest.raises(InputError, match="exists"):
        SigmfWriter(tmp_path / "a", 1e6)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(f"a{suffix}", "mine")]


def test_is_valid_while_it_runs_and_after_an_interrupt(tmp_path):
    with pytest.raises(KeyboardInterrupt), SigmfWriter(tmp_path / "a", 1e6, full_scale=2.0) as writer:
        writer.write(ONE_BAND)
        assert open_recording(writer.meta_path).sample_count == 1000
        writer.annotate(Annotation("long", 0.0005, 10, 2440e6, 1e5), {"core:comment": "cut"})
        raise KeyboardInterrupt
    (table,) = json.loads(writer.meta_path.read_text())["annotations"]
    assert (table["core:sample_count"], table["core:comment"]) == (500, "cut")
    assert open_recording(writer.meta_path).full_scale == 2.0


def test_leaves_nothing_without_samples(tmp_path):
    SigmfWriter(tmp_path / "a", 1e6).close()
    assert not list(tmp_path.iterdir())


def test_integers_clip_with_a_warning_and_do_not_wrap(tmp_path, caplog):
    with SigmfWriter(tmp_path / "a", 1e6, sample_format="cs8", full_scale=10.0) as writer:
        writer.write(Chunk((np.complex64([10 - 30j, complex(np.nan, np.inf)]),), 0.0, (0.0,)))
    assert np.fromfile(writer.data_path, np.int8).tolist() == [127, -128, 0, 127]
    assert "3 values did not fit" in caplog.text
