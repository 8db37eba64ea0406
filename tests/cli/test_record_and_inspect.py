# SPDX-License-Identifier: GPL-3.0-or-later
import json
import os
import shutil
import signal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import radio_kit
from click.testing import CliRunner
from dronewatch.cli import recording
from dronewatch.cli.main import main
from dronewatch.inference.card import DEFAULT_MODEL
from dronewatch.recordings import open_recording
from dronewatch.recordings.sigmf_writer import SigmfWriter


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def record(source, *options, label="quad", seconds=0.1):
    return run("record", source, "--label", label, "--seconds", seconds, *options)


def written():
    return [open_recording(path) for path in sorted(Path("recordings").rglob("*.sigmf-meta"))]


def raw(samples):
    np.asarray(samples, np.complex64).tofile("raw.cf32")
    return "raw.cf32", "--rate", "1M"


def noise(count=100_000):
    return 0.01 * np.random.default_rng(0).standard_normal(2 * count).view(complex)


def test_a_recording_states_its_rate_centre_and_time_and_is_never_overwritten():
    for _ in range(2):
        result = record("scene:unknown_link", "--rate", "10M", label="Zoë's [b]quad", seconds=0.2)
        assert result.exit_code == 0
        assert "Warning" not in result.output
    assert [(each.sample_rate_hz, each.centers_hz, each.sample_count) for each in written()] == [
        (10e6, (2440e6,), 2_000_000)
    ] * 2
    assert all(each.start_time and "Zoë's [b]quad" in each.name for each in written())


def test_a_file_s_samples_are_copied_exactly():
    assert "ended before 1 s" in record(*raw(noise()), seconds=1).output
    assert np.array_equal(next(written()[0].chunks()).bands[0], noise().astype(np.complex64))


def test_noise_silence_and_clipping_are_warned_of():
    assert "nothing but noise" in record(*raw(noise())).output
    assert "nothing but noise" in record("scene:quiet").output
    assert "no signal" in record(*raw(np.zeros(1000))).output
    np.clip(noise().view(float) * 2e4, -128, 127).astype(np.int8).tofile("loud.cs8")
    assert "clipping" in record("loud.cs8", "--rate", "1M").output


def test_a_radio_s_overflow_is_a_gap_and_its_silence_ends_the_recording(monkeypatch, tmp_path):
    opening = {"overflows": [[50_000, 20_000]], "samples": 200_000, "then": "stall"}
    device = radio_kit.plug_in(monkeypatch, tmp_path, opening)
    monkeypatch.setattr(recording, "SILENT_RADIO_S", 0.8)
    result = record(f"uhd:{device}", "--center", "2440M", "--rate", "1M", seconds=5)
    assert result.exit_code == 1
    assert "missing at 1 place" in result.output
    assert "no samples are arriving" in result.output
    (kept,) = written()
    assert kept.captures[1].global_index - kept.captures[1].sample_start == 20_000


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_a_valid_recording(monkeypatch, number):
    write = SigmfWriter.write

    def interrupted(writer, chunk):
        write(writer, chunk)
        os.kill(os.getpid(), number)

    monkeypatch.setattr(SigmfWriter, "write", interrupted)
    assert record("scene:quiet", seconds=2).exit_code == 128 + number
    assert 0 < written()[0].sample_count < 40e6


def test_a_full_disk_is_refused_before_anything_is_written(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=5e8))
    result = record("scene:quiet", seconds=10)
    assert (result.exit_code, "0.80 GB" in result.output) == (2, True)
    result = run("simulate", "quiet", "new/scene", "--seconds", 10)
    assert (result.exit_code, "1.60 GB" in result.output) == (2, True)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("label", ["", "..", "../up", "a/b", ".hidden", "a\nb", " a", "x" * 300])
def test_a_label_must_be_a_folder_s_name(label):
    result = record("scene:quiet", label=label)
    assert (result.exit_code, "cannot be a label" in result.output) == (2, True)
    assert not list(Path().iterdir())


def test_inspect_describes_and_draws_a_recording_without_overwriting():
    run("simulate", "dji_video", "clip", "--seconds", "0.02", "--rate", "20M")
    Path("clip.png").write_text("mine")
    facts = json.loads(run("inspect", "clip.sigmf-meta", "--json").stdout)
    assert (facts["sample_rate_hz"], facts["centers_hz"], facts["samples"]) == (20e6, [2440e6], 400_000)
    assert facts["annotations"]["dji_video"] and facts["bursts"]
    assert Path(facts["picture"]).read_bytes().startswith(b"\x89PNG")
    assert Path("clip.png").read_text() == "mine"


def test_inspect_describes_a_model_and_a_folder_and_refuses_what_is_neither():
    assert "framer: burst" in run("inspect", DEFAULT_MODEL).output
    record(*raw(noise()), label="my_quad_s")
    assert "  my_quad_s:\n    recordings: 1\n    duration: 0.1 s\n" in run("inspect", "recordings").output
    Path("broken.onnx").write_text("no")
    assert [run("inspect", name).exit_code for name in ("broken.onnx", "absent.cf32")] == [2, 2]
