# SPDX-License-Identifier: GPL-3.0-or-later
"""The public data sets are too large to fetch, so these are small files of the same layout."""

import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from dronewatch.errors import InputError
from dronewatch.recordings import open_recording
from dronewatch.recordings.labelled import find_labelled
from dronewatch.recordings.sigmf_writer import SigmfWriter
from dronewatch.stream import Chunk
from recording_kit import noise, read_all

SAMPLES = noise(1500)
PACK_XML = (
    "<SignalHoundIQFile><DataType>Complex Float</DataType><CenterFrequency>{}.000</CenterFrequency>"
    "<SampleRate>100000000</SampleRate><ScaleFactor>60</ScaleFactor></SignalHoundIQFile>"
)


def put(folder, *names, content=SAMPLES.tobytes()):  # noqa: B008
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def summary(entries):
    """Goes through pickle, as a data loader's worker does."""
    opened = [(entry.label, pickle.loads(pickle.dumps(entry)).open()) for entry in entries]
    return [(label, recording.sample_rate_hz, *recording.centers_hz) for label, recording in opened]


def test_a_folder_for_each_label(tmp_path, caplog):
    put(
        tmp_path,
        "Background/day 1/a.cf32",
        "my drone/notes.txt",
        "my drone/packed.tar.gz",
        "my drone/._b.cf32",
        ".cache/x",
        "loose.cf32",
    )
    (tmp_path / "my drone" / "loop").symlink_to(tmp_path)
    with SigmfWriter(tmp_path / "my drone" / "b", 40e6) as writer:
        writer.write(Chunk((SAMPLES,), 0.0, (915e6,)))
    entries = find_labelled(tmp_path, sample_rate_hz=20e6, center_hz=2440e6, sample_format="cs8")
    assert summary(entries) == [("background", 20e6, 2440e6), ("my drone", 40e6, 915e6)]
    assert len({entry.group for entry in entries}) == 2
    assert "'loose.cf32'" in caplog.text


def test_an_empty_folder_or_a_bad_file_names_the_cause(tmp_path):
    with pytest.raises(InputError, match="no folder"):
        find_labelled(tmp_path / "absent")
    with pytest.raises(InputError, match="no labelled recordings"):
        find_labelled(tmp_path)
    put(tmp_path, "a/x.cf32", content=b"")
    with pytest.raises(InputError, match=r"x\.cf32 is empty"):
        find_labelled(tmp_path)[0].open()


def test_dronerf_pairs_by_name_at_any_depth(tmp_path):
    background = "Background RF activites/{} Data_00000_{}/00000{}_21.csv"
    bebop = ["Bepop drone/RF Data_10001_L/10001L_3.csv", "Bepop drone/RF Data_10001_H/x/10001H_3.csv"]
    put(
        tmp_path,
        background.format("RF", "L2", "L"),
        background.format("FR", "H2", "H"),
        *bebop,
        content=b"1,2",
    )
    entries = find_labelled(tmp_path)
    assert summary(entries) == [("background", 40e6, 2422e6, 2462e6), ("bebop", 40e6, 2422e6, 2462e6)]
    assert [entry.group for entry in entries] == ["00000_21", "10001_3"]
    (tmp_path / "Bepop drone").rename(tmp_path / "intruder")
    assert [entry.label for entry in find_labelled(tmp_path)] == ["background", "intruder"]
    next(tmp_path.rglob("10001H_3.csv")).unlink()
    with pytest.raises(InputError, match=r"Unpack 10001H_3\.csv"):
        find_labelled(tmp_path)


def test_dronedetect_is_labelled_by_folder(tmp_path):
    put(
        tmp_path,
        "CLEAN/MP1_ON/MA1_0000_00.dat",
        "CLEAN/MP1_ON/MA1_0000_01.dat",
        "WIFI/MP2_FY/MAV_1010_04.dat",
    )
    entries = find_labelled(tmp_path)
    assert summary(entries) == [
        (label, 60e6, 2437.5e6) for label in ("mavic_pro", "mavic_pro", "mavic_2_pro")
    ]
    assert entries[0].group == entries[1].group != entries[2].group
    np.testing.assert_array_equal(read_all(entries[0].open())[0], SAMPLES)


def test_rfuav_goes_by_pack_and_second(tmp_path):
    wide = "RFUAV/DJI MINI3/VTSBW=20"
    put(tmp_path, f"{wide}/pack1_10-11s.iq", f"{wide}/pack1_2-3s.iq", "RFUAV/FRSKY X14/pack1_0-1s.iq")
    put(tmp_path, f"{wide}/pack2.xml", content=PACK_XML.format(5765000000).encode())
    put(tmp_path, "RFUAV/FRSKY X14/pack1.xml", content=PACK_XML.format(2440000000).encode())
    entries = find_labelled(tmp_path)
    assert summary(entries) == [("DJI MINI3", 100e6, 5765e6)] * 2 + [("FRSKY X14", 100e6, 2440e6)]
    assert [entry.path.name for entry in entries[:2]] == ["pack1_2-3s.iq", "pack1_10-11s.iq"]
    assert entries[0].group == entries[1].group != entries[2].group
    np.testing.assert_array_equal(read_all(entries[0].open())[0], SAMPLES)
    put(tmp_path, f"{wide}/pack2.xml", content=b"<Signal")
    with pytest.raises(InputError, match=r"pack2\.xml is broken"):
        entries[0].open()


def test_dronerfa_gives_the_channel_that_holds_the_drone(tmp_path):
    h5py = pytest.importorskip("h5py")
    for name in ("T0000_D00_S0000", "T0010_D01_S0111", "T0010_D01_S1000", "T1010_S0000", "T10010_S0000"):
        with h5py.File(tmp_path / f"{name}.mat", "w", userblock_size=512) as file:
            for channel, samples in enumerate([SAMPLES, -SAMPLES]):
                file[f"RF{channel}_I"] = samples.real[None].astype(float)
                file[f"RF{channel}_Q"] = samples.imag[None].astype(float)
    entries = find_labelled(tmp_path)
    assert [(label, center_hz / 1e6) for label, _, center_hz in summary(entries)] == [
        ("background", 2440),
        ("background", 5800),
        ("T0010", 2440),
        ("T0010", 5800),
        ("T1010", 5800),
        ("T10010", 2440),
    ]
    np.testing.assert_array_equal(read_all(entries[-1].open()), [-SAMPLES])
    np.testing.assert_array_equal(read_all(open_recording(entries[0].path)), [SAMPLES, -SAMPLES])
    put(tmp_path, entries[0].path.name)
    with pytest.raises(InputError, match="not a whole DroneRFa file"):
        entries[0].open()


def test_noisy_drone_rf_reads_what_torch_saves(tmp_path):
    torch = pytest.importorskip("torch")
    rows = torch.from_numpy(SAMPLES.view(np.float32).reshape(-1, 2)).T
    for target, x_iq in [(0, rows[:, 500:].contiguous()), (4, rows[:, 500:]), (5, rows[:, 500:].double())]:
        content = {"x_iq": x_iq, "y": torch.tensor(target), "snr": torch.tensor(-20)}
        torch.save(content, tmp_path / f"IQdata_sample{target}_target{target}_snr-20.pt")
    put(tmp_path, "class_stats.csv", "SNR_stats.csv")
    entries = find_labelled(tmp_path)
    assert summary(entries) == [(label, 14e6, 0) for label in ("dji", "background", "taranis")]
    for entry in entries:
        np.testing.assert_array_equal(read_all(entry.open(), 300)[0], SAMPLES[500:])


def test_a_pt_file_runs_no_code(tmp_path):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    with zipfile.ZipFile(tmp_path / "a.pt", "w") as archive:
        archive.writestr("a/data.pkl", pickle.dumps({"x_iq": Touches()}))
    with pytest.raises(InputError, match="asks to run"):
        open_recording(tmp_path / "a.pt")
    assert not (tmp_path / "ran").exists()
