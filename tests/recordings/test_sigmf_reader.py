# SPDX-License-Identifier: GPL-3.0-or-later
import json
import tarfile
import zipfile

import numpy as np
import pytest
from dronewatch.errors import InputError
from dronewatch.recordings import open_recording, open_recordings
from dronewatch.recordings.sigmf_reader import METADATA_LIMIT_BYTES
from dronewatch.stream import Annotation
from hypothesis import given
from hypothesis import strategies as st
from recording_kit import noise, read_all

SAMPLES = noise(300)


def core(**fields):
    return {f"core:{key}": value for key, value in fields.items()}


def save(folder, data=SAMPLES.tobytes(), captures=(), annotations=(), encoding="utf-8", **header):  # noqa: B008
    header = core(**{"datatype": "cf32_le", "sample_rate": 1e6, "version": "1.2.0", **header})
    document = {"global": header, "captures": captures, "annotations": annotations}
    (folder / "a.b.sigmf-meta").write_text(json.dumps(document), encoding=encoding)
    (folder / "a.b.sigmf-data").write_bytes(data)
    return folder / "a.b.sigmf-meta"


@pytest.mark.parametrize("name", ["a.b.sigmf-meta", "a.b.sigmf-data", "a.b"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_opens_by_either_name(tmp_path, name, encoding):
    save(tmp_path, encoding=encoding)
    np.testing.assert_array_equal(read_all(open_recording(tmp_path / name))[0], SAMPLES)


@pytest.mark.parametrize("suffix", ["", ".gz", ".xz", ".zip", ".tar", ".tar.gz"])
def test_opens_an_archive_and_refuses_a_cut_one(tmp_path, suffix):
    save(tmp_path)
    path = tmp_path / f"b.sigmf{suffix}"
    mode = f"w:{suffix.removeprefix('.tar')[1:]}"
    with zipfile.ZipFile(path, "w") if suffix == ".zip" else tarfile.open(path, mode) as archive:
        for member in tmp_path.glob("a.*"):
            (archive.write if suffix == ".zip" else archive.add)(member, f"a/{member.name}")
    np.testing.assert_array_equal(read_all(open_recording(path), 77)[0], SAMPLES)
    path.write_bytes(path.read_bytes()[:1800])
    with pytest.raises(InputError, match="archive"):
        open_recording(path)


def test_an_archive_under_another_name_is_not_read_as_samples(tmp_path):
    with tarfile.open(tmp_path / "b.tar", "w") as archive:
        archive.add(save(tmp_path).with_suffix(".sigmf-data"))
    with pytest.raises(InputError, match="is a tar archive"):
        open_recording(tmp_path / "b.tar", sample_rate_hz=1e6, sample_format="cf32")


def test_a_data_file_of_any_extension_opens_with_the_metadata_that_names_it(tmp_path):
    save(tmp_path, dataset="a.b.dat").with_suffix(".sigmf-data").rename(tmp_path / "a.b.dat")
    np.testing.assert_array_equal(read_all(open_recording(tmp_path / "a.b.dat"))[0], SAMPLES)
    (tmp_path / "a.b.cs8").write_bytes(bytes(80))
    with pytest.raises(InputError, match="does not state its sample rate"):
        open_recording(tmp_path / "a.b.cs8")


@pytest.mark.parametrize("stated_hz", [2440, 2.44, 1e12])
def test_a_stated_centre_in_the_wrong_unit_needs_the_true_one(tmp_path, stated_hz):
    path = save(tmp_path, captures=[core(frequency=stated_hz)])
    with pytest.raises(InputError, match="--center"):
        open_recording(path)
    assert open_recording(path, center_hz=2440e6).centers_hz == (2440e6,)


@pytest.mark.parametrize("order", ["le", "be"])
@pytest.mark.parametrize("kind", ["f32", "f64", "i32", "i16", "u32", "u16", "i8", "u8"])
def test_every_complex_datatype(tmp_path, kind, order):
    bits = int(kind[1:])
    values = np.array([0.5, -0.25]) * (1 if kind[0] == "f" else 2 ** (bits - 1)) + (kind[0] == "u") * 2 ** (
        bits - 1
    )
    data = values.astype(f"{'<' if order == 'le' else '>'}{kind[0]}{bits // 8}").tobytes()
    path = save(tmp_path, data, datatype=f"c{kind}" + (f"_{order}" if bits > 8 else ""))
    np.testing.assert_allclose(read_all(open_recording(path)), [[0.5 - 0.25j]], atol=0.006)


def test_two_channels_take_two_centres(tmp_path):
    path = save(tmp_path, num_channels=2, captures=[core(sample_start=0, frequency=2e9)])
    assert open_recording(path).centers_hz == (2e9, 2e9)
    recording = open_recordings([path], centers_hz=[1e9, 3e9])
    assert recording.centers_hz == (1e9, 3e9)
    np.testing.assert_array_equal(read_all(recording), [SAMPLES[0::2], SAMPLES[1::2]])
    with pytest.raises(InputError, match="once for each"):
        open_recording(path, center_hz=1e9)


def test_captures_give_gaps_and_retunes(tmp_path):
    captures = [
        core(sample_start=0, global_index=34, frequency=1e9),
        core(sample_start=50, global_index=84),
        core(sample_start=100, global_index=1134),
        core(sample_start=150, frequency=2e9, datetime="2024-01-01T00:00:00Z"),
        core(sample_start=200, datetime="2024-01-01T00:00:01Z"),
    ]
    annotations = [core(sample_start=110, sample_count=20, label="x", freq_lower_edge=0, freq_upper_edge=2e5)]
    recording = open_recording(save(tmp_path, captures=captures, annotations=annotations))
    assert [(round(c.time_s * 1e6), c.centers_hz[0], c.follows_gap) for c in recording.chunks()] == [
        (0, 1e9, False),
        (50, 1e9, False),
        (1100, 1e9, True),
        (1150, 2e9, True),
        (1_001_150, 2e9, True),
    ]
    assert recording.annotations == [Annotation("x", 1110e-6, 20e-6, 1e9 + 1e5, 2e5)]
    np.testing.assert_array_equal(read_all(recording)[0], SAMPLES)


def test_an_annotation_without_edges_covers_its_own_capture(tmp_path):
    captures = [core(sample_start=0, frequency=1e9), core(sample_start=100, frequency=2e9)]
    path = save(tmp_path, captures=captures, annotations=[core(sample_start=200, label="x")])
    assert open_recording(path).annotations == [Annotation("x", 200e-6, 100e-6, 2e9, 1e6)]


def test_headers_and_trailers_in_another_file_are_skipped(tmp_path):
    data = b"head" + SAMPLES[:100].tobytes() + b"mid" + SAMPLES[100:].tobytes() + b"tail!"
    captures = [core(sample_start=0, header_bytes=4), core(sample_start=100, header_bytes=3)]
    path = save(tmp_path, data, captures, dataset="other.dat", trailing_bytes=5)
    path.with_suffix(".sigmf-data").rename(tmp_path / "other.dat")
    np.testing.assert_array_equal(read_all(open_recording(path))[0], SAMPLES)


def test_a_given_rate_wins_with_a_warning(tmp_path, caplog):
    assert open_recording(save(tmp_path), sample_rate_hz=2e6).sample_rate_hz == 2e6
    assert "states 1 MS/s" in caplog.text


def test_files_of_other_tools(recordings):
    recording = open_recording(recordings / "formats" / "sigmf_test.sigmf-meta")
    assert (recording.sample_rate_hz, recording.centers_hz, recording.sample_count) == (
        1e6,
        (311e6,),
        100_000,
    )
    with pytest.raises(InputError, match="real-valued"):
        open_recording(recordings / "formats" / "sigmf_logo.sigmf-data")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"datatype": None}, "core:datatype"),
        ({"datatype": "rf32_le"}, "real-valued"),
        ({"sample_rate": None}, "--rate"),
        ({"sample_rate": "fast"}, "core:sample_rate must be a number"),
        ({"sample_rate": 1e300}, "outside"),
        ({"sample_rate": -5}, "outside"),
        ({"num_channels": 4}, "4 channels"),
        ({"data": b""}, "empty"),
        ({"captures": {"a": 1}}, "captures must be a list"),
        ({"captures": [core(sample_start=-1)]}, "whole number"),
        ({"captures": [core(sample_start=0, frequency=1e300)]}, "--center"),
        ({"extensions": [{"name": "dronewatch", "version": "2.0.0"}]}, "this release reads 1"),
    ],
)
def test_bad_metadata_names_its_cause(tmp_path, fields, message):
    with pytest.raises(InputError, match=message):
        open_recording(save(tmp_path, **fields))


def test_missing_broken_and_oversized_files(tmp_path):
    meta = save(tmp_path)
    with pytest.raises(InputError, match="Drop --format"):
        open_recording(meta, sample_format="cs8")
    meta.with_suffix(".sigmf-data").unlink()
    with pytest.raises(InputError, match="are missing"):
        open_recording(meta)
    for text in (b"{", b"[]", b"\xff\x00\xfe", b"[" * 100_000):
        meta.write_bytes(text)
        with pytest.raises(InputError, match="is broken"):
            open_recording(meta)
    with meta.open("wb") as file:
        file.truncate(METADATA_LIMIT_BYTES + 1)
    with pytest.raises(InputError, match="over the limit"):
        open_recording(meta)


KEYS = "sample_start sample_count global_index header_bytes frequency datetime label freq_lower_edge".split()  # noqa: SIM905
VALUES = st.integers(0, 400) | st.integers(0, 400) | st.none() | st.floats() | st.text(max_size=3)
TABLES = st.lists(st.dictionaries(st.sampled_from([f"core:{key}" for key in KEYS]), VALUES), max_size=3)


@given(captures=TABLES, annotations=TABLES)
def test_any_metadata_is_read_or_refused(tmp_path_factory, captures, annotations):
    try:
        recording = open_recording(
            save(tmp_path_factory.mktemp("any"), captures=captures, annotations=annotations)
        )
    except InputError:
        return
    assert read_all(recording).shape == (1, recording.sample_count)
