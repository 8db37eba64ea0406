# SPDX-License-Identifier: GPL-3.0-or-later
import csv
import io
import os
import threading
import tracemalloc

import numpy as np
import pytest
from dronewatch.errors import InputError
from dronewatch.recordings import open_recording
from dronewatch.recordings.formats import FORMATS
from dronewatch.recordings.sniffing import HEAD_BYTES, check_format, evident_format
from dronewatch.stream import CHUNK_SAMPLES
from hypothesis import given
from hypothesis import strategies as st
from recording_kit import noise, read_all

RAW_FORMATS = ["cf32", "cs16", "cs8", "cu8"]


def encoded(samples, format_name):
    return FORMATS[format_name].encode(samples)[0].tobytes()


def feed_standard_input(monkeypatch, data):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data))))


@pytest.mark.parametrize(
    ("name", "values", "expected", "full_scale"),
    [
        ("é ü/a b.CFILE", np.float32([0.5, -2]), 0.5 - 2j, None),
        ("a.fc64", np.float64([0.5, -2]), 0.5 - 2j, None),
        ("a.sc16", np.int16([16384, -32768]), 0.5 - 1j, 32767 / 32768),
        ("a.cs8", np.int8([64, -128]), 0.5 - 1j, 127 / 128),
        ("a.cu8", np.uint8([255, 0]), (127.5 - 127.5j) / 128, 127.5 / 128),
    ],
)
def test_the_extension_gives_the_format(tmp_path, name, values, expected, full_scale):
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    values.tofile(path)
    recording = open_recording(path, sample_rate_hz=1e6)
    assert read_all(recording).tolist() == [[expected]]
    assert (recording.full_scale, recording.centers_hz) == (full_scale, (0.0,))


def test_a_gqrx_name_gives_rate_and_centre(tmp_path):
    path = tmp_path / "gqrx_20240101_120000_2440000000_20000000_fc.raw"
    np.zeros(10, np.complex64).tofile(path)
    recording = open_recording(path)
    assert (recording.sample_rate_hz, recording.centers_hz, recording.sample_count) == (20e6, (2440e6,), 10)


@pytest.mark.parametrize("format_name", RAW_FORMATS)
@pytest.mark.parametrize("level", [1e-4, 1, 3000])
def test_numpy_s_own_complex_type_is_named_when_another_format_is_given(format_name, level):
    head = (level * np.random.default_rng(0).normal(size=4000)).tobytes()
    with pytest.raises(InputError, match="Give --format cf64"):
        check_format("a.dat", head, format_name)


@pytest.mark.parametrize("format_name", FORMATS)
def test_a_neutral_extension_is_read_by_its_content(tmp_path, caplog, format_name):
    (tmp_path / "usrp_samples.dat").write_bytes(encoded(noise(20000), format_name))
    recording = open_recording(tmp_path / "usrp_samples.dat", sample_rate_hz=1e6)
    np.testing.assert_allclose(read_all(recording)[0], noise(20000), atol=0.006)
    assert f"as {format_name}" in caplog.text


def test_chunks_carry_signal_time_and_non_finite_samples(tmp_path):
    samples = noise(2500)
    samples[:2000], samples[2100] = np.nan, np.inf
    samples.tofile(tmp_path / "a.cf32")
    recording = open_recording(tmp_path / "a.cf32", sample_rate_hz=1e6, center_hz=915e6)
    np.testing.assert_array_equal(read_all(recording)[0], samples)
    assert [(c.time_s, c.centers_hz, c.follows_gap) for c in recording.chunks(1000)] == [
        (time_s, (915e6,), False) for time_s in (0, 1e-3, 2e-3)
    ]


@pytest.mark.parametrize("source", ["file", "-", "fifo"])
def test_a_cut_is_read_up_to_it_with_a_warning(tmp_path, monkeypatch, caplog, source):
    samples, path = noise(40001), tmp_path / "a.cf32"
    data = samples.tobytes()[:-3]
    if source == "-":
        feed_standard_input(monkeypatch, data)
        path = "-"
    elif source == "fifo":
        os.mkfifo(path)
        threading.Thread(target=path.write_bytes, args=[data], daemon=True).start()
    else:
        path.write_bytes(data)
    recording = open_recording(path, sample_rate_hz=1e6, sample_format="cf32")
    np.testing.assert_array_equal(read_all(recording, 777)[0], samples[:-1])
    assert "cut in mid-sample" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.cf32", None, {}, "there is no file"),
        ("", None, {}, "is a folder"),
        ("a.cf32", b"", {}, "is empty"),
        ("a.cf32", b"\0" * 7, {}, "no whole sample"),
        ("a.cf32", bytes(80), {"sample_rate_hz": None}, "does not state its sample rate"),
        *[("a.cf32", bytes(80), {"sample_rate_hz": r}, "--rate 20M") for r in (0, 20, -1e6, 1e12, np.nan)],
        *[("a.cf32", bytes(80), {"center_hz": c}, "--center 2440M") for c in (2440, -1e9, 1e15)],
        ("a.cf32", bytes(80), {"sample_format": "cs12"}, "choose from"),
        ("a.bin", bytes(8000), {}, "Give --format"),
        ("a.f32", bytes(80), {}, "real-valued"),
        ("a.cf32", b"version https://git-lfs.github.com/spec/v1\n", {}, "is text"),
        ("a.npz", b"PK\x03\x04" + bytes(80), {}, "zip archive"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, name, content, options, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        open_recording(tmp_path / name, **{"sample_rate_hz": 1e6, **options})


def test_empty_standard_input_is_refused(monkeypatch):
    feed_standard_input(monkeypatch, b"")
    with pytest.raises(InputError, match="standard input is empty"):
        open_recording("-", sample_rate_hz=1e6, sample_format="cs8")


def test_real_recordings_pass_in_their_own_format_alone(recordings):
    with (recordings / "manifest.csv").open() as manifest:
        rows = [row for row in csv.DictReader(manifest) if row["format"] in RAW_FORMATS]
    assert rows
    for row in rows:
        head = (recordings / row["file"]).read_bytes()[:HEAD_BYTES]
        check_format(row["file"], head, row["format"])
        for wrong in set(FORMATS) - {row["format"]}:
            with pytest.raises(InputError, match=f"--format {row['format']}"):
                check_format(row["file"], head, wrong)


def _signal(kind, rng, count=8000):
    phases = {
        "tone": np.arange(count) * rng.choice([0, np.pi / 2, np.pi / 4, rng.random()]),
        "fm": np.cumsum(rng.normal(size=count)),
        "qpsk": np.repeat(rng.integers(4, size=count // 4), 4) * np.pi / 2 + np.pi / 4,
        "bpsk": np.repeat(rng.integers(2, size=count // 4), 4) * np.pi,
    }
    if kind in phases:
        return np.exp(1j * phases[kind])
    return noise(count, 1, rng) * (
        np.arange(count) < {"noise": count, "burst": count // 20, "zeros": 0}[kind]
    )


@pytest.mark.parametrize("format_name", FORMATS)
@pytest.mark.parametrize("kind", ["tone", "fm", "qpsk", "bpsk", "noise", "burst", "zeros"])
def test_no_valid_signal_is_refused(format_name, kind):
    rng = np.random.default_rng(1)
    # At 1.4, unfiltered 8-bit QPSK sits on the rails: the same bytes as noise in the other format.
    for level in (1e-8, 1e-4, 0.004, 0.03, 0.3, 0.7, 1, 1.2, 1.3, 2, 10, 1e4):
        for floor in (0, 1e-4, 0.01):
            samples = level * _signal(kind, rng) + noise(8000, floor, rng) + floor * rng.normal()
            check_format(f"{level=} {floor=}", encoded(samples, format_name), format_name)


@given(st.binary(max_size=4000))
def test_any_bytes_give_a_format_or_none(head):
    assert evident_format(head) in (None, *FORMATS)


@pytest.mark.parametrize("megabytes", [16, 160])
def test_memory_does_not_grow_with_the_file(tmp_path, megabytes):
    with (tmp_path / "long.cf32").open("wb") as file:
        file.truncate(megabytes << 20)
    recording = open_recording(tmp_path / "long.cf32", sample_rate_hz=1e6)
    tracemalloc.start()
    count = sum(len(chunk.bands[0]) for chunk in recording.chunks())
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == megabytes << 17
    assert peak_bytes < 2.1 * 8 * CHUNK_SAMPLES  # the chunk in hand and the next
