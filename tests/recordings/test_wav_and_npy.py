# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest
import soundfile
from dronewatch.errors import InputError
from dronewatch.recordings import open_recording
from recording_kit import noise, read_all

SAMPLES = noise(2500)
COLUMNS = SAMPLES.view(np.float32).reshape(-1, 2)


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64"])
@pytest.mark.parametrize(("subtype", "error"), [("PCM_U8", 0.012), ("PCM_16", 1e-4), ("FLOAT", 0)])
def test_wav_holds_i_left_and_q_right(tmp_path, container, subtype, error):
    soundfile.write(tmp_path / "a.wav", COLUMNS, 20_000_000, subtype, format=container)
    recording = open_recording(tmp_path / "a.wav")
    assert recording.sample_rate_hz == 20e6
    np.testing.assert_allclose(read_all(recording)[0], SAMPLES, atol=error)


@pytest.mark.parametrize(
    "name",
    [
        "SDRSharp_20240101_120000Z_2440000000Hz_IQ.wav",
        "baseband_2440000000Hz_12-00-00_01-01-2024.wav",
        "HDSDR_20240101_120000Z_2440000kHz_RF.wav",
    ],
)
def test_wav_name_gives_the_centre(tmp_path, name):
    soundfile.write(tmp_path / name, COLUMNS, 2_000_000)
    assert open_recording(tmp_path / name).centers_hz == (2440e6,)


@pytest.mark.parametrize(("damage", "count"), [("no length", 2500), ("cut", 2499), ("trailer", 2500)])
def test_wav_with_a_wrong_length_gives_exactly_its_samples(tmp_path, damage, count):
    path = tmp_path / "a.wav"
    soundfile.write(path, COLUMNS, 2_000_000, "PCM_16")
    data = path.read_bytes()
    path.write_bytes(
        {
            "no length": data[:4] + bytes(4) + data[8:40] + bytes(4) + data[44:],
            "cut": data[:-1],
            "trailer": data + b"auxi\x08\0\0\0" + bytes(8),
        }[damage]
    )
    np.testing.assert_allclose(read_all(open_recording(path))[0], SAMPLES[:count], atol=1e-4)


def test_wav_over_4_gib_is_read_whole(tmp_path):
    soundfile.write(tmp_path / "a.wav", COLUMNS, 2_000_000, "PCM_16")
    with (tmp_path / "a.wav").open("r+b") as file:
        file.truncate(44 + 4 * 2500 + (1 << 32))
    assert open_recording(tmp_path / "a.wav").sample_count == 2500 + (1 << 30)


def test_unusable_wav_is_refused(tmp_path):
    path = tmp_path / "a.wav"
    for values, subtype, message in [
        (SAMPLES.real, "PCM_16", "real-valued"),
        (COLUMNS, "ULAW", "Save it as"),
    ]:
        soundfile.write(path, values, 48000, subtype)
        with pytest.raises(InputError, match=message):
            open_recording(path)
    SAMPLES.tofile(path)
    with pytest.raises(InputError, match="no valid WAV header"):
        open_recording(path)


TWO_BANDS = np.stack([SAMPLES, -SAMPLES])


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (SAMPLES, SAMPLES[None]),
        (SAMPLES.astype(">c16")[None], SAMPLES[None]),
        (COLUMNS, SAMPLES[None]),
        (COLUMNS.T, SAMPLES[None]),
        (COLUMNS.T.copy(), SAMPLES[None]),
        (np.int16([[16384, 0], [0, -8192], [0, 0]]), [[0.5, -0.25j, 0]]),
        (TWO_BANDS, TWO_BANDS),
        (TWO_BANDS.T.copy(), TWO_BANDS),
    ],
)
def test_npy_layouts(tmp_path, array, expected):
    np.save(tmp_path / "a.npy", array)
    np.testing.assert_array_equal(read_all(open_recording(tmp_path / "a.npy", sample_rate_hz=1e6)), expected)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (SAMPLES.real, "real-valued"),
        (SAMPLES[:0], "empty"),
        (SAMPLES.reshape(50, 50), "one complex vector"),
        (np.array([{}, {}]), "one complex vector"),
    ],
)
def test_unusable_npy_is_refused(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=message):
        open_recording(tmp_path / "a.npy", sample_rate_hz=1e6)


@pytest.mark.parametrize(("cut_bytes", "warning"), [(3, "cut in mid-sample"), (8, "cut short")])
def test_cut_npy_is_read_up_to_the_cut(tmp_path, caplog, cut_bytes, warning):
    path = tmp_path / "a.npy"
    np.save(path, SAMPLES)
    path.write_bytes(path.read_bytes()[:-cut_bytes])
    np.testing.assert_array_equal(read_all(open_recording(path, sample_rate_hz=1e6))[0], SAMPLES[:-1])
    assert warning in caplog.text
