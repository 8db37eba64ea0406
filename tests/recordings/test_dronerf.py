# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest
from dronewatch.errors import InputError
from dronewatch.recordings import open_recording
from dronewatch.recordings.dronerf import DroneRfName, parse_dronerf_name
from hypothesis import given
from hypothesis import strategies as st
from recording_kit import read_all

VALUES = np.random.default_rng(0).integers(-15000, 15000, 60_000)  # several blocks of text


@pytest.fixture(scope="module")
def read_text(tmp_path_factory):
    path = tmp_path_factory.mktemp("dronerf") / "10000L_0.csv"

    def read(text):
        path.write_bytes(text.encode())
        return read_all(open_recording(path), 7001)[0].view(np.float32)

    return read


def test_excerpts_match_numpy_and_their_names(recordings):
    paths = sorted((recordings / "dronerf" / "excerpts").glob("*/*.csv"))
    assert paths
    for path in paths:
        recording = open_recording(path)
        assert recording.sample_rate_hz == 40e6
        assert recording.centers_hz == ((2422e6,) if "L_" in path.name else (2462e6,))
        np.testing.assert_array_equal(
            read_all(recording)[0].view(np.float32), np.loadtxt(path, delimiter=",")
        )


@pytest.mark.parametrize(
    ("start", "form", "delimiter", "end"),
    [
        ("", "{:f}", ",", "\n"),
        ("", "{:f}", ",", ""),
        ("\ufeff", "{:f}", ",", ",\r\n"),
        ("\ufeff", "{:f}", "\r\n", "\r\n\r\n"),
        ("\n", "{:d}", "\n", "\n"),
        ("", "{:f}", "\r", "\r"),
        ("", "{:.18e}", "\n", "\n"),
        ("", "{:.1f}", ";", ""),
        ("", "{:d}", "\t", ""),
        ("", "{:d}", " ", ""),
        ("", "{:d}", ", ", ""),
        ("", "{:d}", ",\r\n", ",\r\n"),
        ("", '"{:d}"', ",", ""),
    ],
)
def test_every_way_of_saving_gives_the_same_values(read_text, start, form, delimiter, end):
    text = start + delimiter.join(map(form.format, VALUES.tolist())) + end
    np.testing.assert_array_equal(read_text(text), VALUES)


@given(values=st.lists(st.floats(width=32), min_size=1, max_size=20))
def test_any_floats_read_back(read_text, values):
    np.testing.assert_array_equal(read_text(",".join(map(repr, values * 2))), np.float32(values * 2))


@pytest.mark.parametrize("text", ["1,2,3", "1,2,3,-"])
def test_a_cut_is_read_up_to_it(read_text, caplog, text):
    assert read_text(text).tolist() == [1, 2]
    assert "cut in mid-sample" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "I,Q\n1,2\n",
        "1,2\n3,4\n",
        "1,,2,3",
        "15,000000;-2,000000",
        "15,000000\n",
        "1,2,x,4",
        "1,2e",
        "7" * 300_000,
    ],
    ids=lambda text: text[:20],
)
def test_other_tables_are_refused(read_text, text):
    with pytest.raises(InputError, match="row"):
        read_text(text)


def test_names():
    name = parse_dronerf_name("AR drone/RF Data_10111_H/10111H_17.csv")
    assert (name, name.drone, name.mode) == (DroneRfName("10111", 17, "H"), "ar", "video")
    assert parse_dronerf_name("00000L_0.csv").mode is None
    assert parse_dronerf_name("notes.csv") is None
