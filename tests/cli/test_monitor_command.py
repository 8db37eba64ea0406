# SPDX-License-Identifier: GPL-3.0-or-later
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from subprocess import PIPE

import pytest
from block_kit import loudness_model, noise, with_drone
from click.testing import CliRunner
from dronewatch.cli.main import main
from dronewatch.inference.classifier import Classifier

APP = Path(__file__).parents[2] / "apps" / "drone_monitor.py"
CONTRACT = {
    "alert": {
        "state",
        "id",
        "label",
        "confidence",
        "time_s",
        "center_hz",
        "bandwidth_hz",
        "snr_db",
        "evidence",
    },
    "burst": {"label", "confidence", "time_s", "duration_s", "center_hz", "bandwidth_hz", "snr_db"},
    "health": {"noise_floor_db", "clipped", "lost"},
    "summary": {"samples", "dropped", "bursts", "alerts"},
}


@pytest.fixture
def options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with_drone(0.3, 0.1, 0.3).tofile("clip.cf32")
    return ["--rate", "1M", "--model", str(loudness_model(tmp_path))]


def invoke(*arguments):
    return CliRunner().invoke(main, ["monitor", *arguments], catch_exceptions=False)


def launch(*arguments, **options):
    return subprocess.Popen([sys.executable, APP, *arguments], stdout=PIPE, stderr=PIPE, **options)


def test_standard_output_holds_only_the_json_of_the_contract(options):
    noisy = os.environ | {"GR_CONF_LOG_LOG_LEVEL": "debug", "GR_CONF_LOG_LOG_FILE": "stdout"}
    process = launch("-", "--format", "cf32", "--json", "--bursts", *options, stdin=PIPE, env=noisy)
    output, _ = process.communicate(Path("clip.cf32").read_bytes())
    lines = [json.loads(line) for line in output.splitlines()]
    assert process.returncode == 0
    assert {line["type"] for line in lines} == set(CONTRACT)
    assert all(CONTRACT[line["type"]] <= set(line) for line in lines)
    assert (lines[-1]["type"], lines[-1]["samples"], lines[-1]["alerts"]) == ("summary", 300_000, 1)


def test_a_person_gets_alerts_and_a_picture(options):
    result = invoke("clip.cf32", "--center", "2.44GHz", "--plot", "clip.png", *options)
    assert result.exit_code == 0
    assert all(text in result.output for text in ("DRONE", "2440.000 MHz", "ended", "1 alert: loud."))
    assert Path("clip.png").read_bytes().startswith(b"\x89PNG")


def test_two_recordings_count_only_their_own_samples(options):
    noise(250_000).tofile("upper.cf32")
    result = invoke("clip.cf32", "upper.cf32", "--json", *options)
    assert json.loads(result.output.splitlines()[-1])["samples"] == 550_000


def test_a_scene_is_a_source(options):
    summary = json.loads(invoke("scene:quiet", "--json", *options).output.splitlines()[-1])
    assert (summary["samples"], summary["alerts"]) == (1_000_000, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.cf32"], "no file"),
        (["~no-such-user/clip.cf32"], "no file"),
        (["scene:nowhere"], "no scene"),
        (["scene:quiet", "clip.cf32"], "stands alone"),
        (["clip.cf32", "--rate", "500k"], "valid at 1 MS/s"),
        (["clip.cf32", "--model", "clip.cf32"], "not a usable ONNX model"),
        (["clip.cf32", "--plot", "clip.cf32"], ".png"),
    ],
)
def test_bad_input_has_status_2(arguments, message, options):
    result = invoke(*options, *arguments)
    assert (result.exit_code, message in result.output) == (2, True)


@pytest.mark.parametrize(
    "command",
    ["monitor scene:quiet --model", "inspect", "evaluate", "train --output a.onnx", "simulate quiet"],
)
def test_a_path_that_cannot_be_looked_at_has_status_2(command):
    result = CliRunner().invoke(main, [*command.split(), "x" * 300], catch_exceptions=False)
    assert (result.exit_code, "File name too long" in result.output) == (2, True)


def test_a_fault_in_a_block_has_status_1_and_no_summary(options, monkeypatch):
    monkeypatch.setattr(Classifier, "detect", lambda *_: 1 / 0)
    result = CliRunner().invoke(main, ["monitor", "clip.cf32", "--json", *options])
    assert (result.exit_code, type(result.exception)) == (1, ZeroDivisionError)
    assert "summary" not in result.output


def test_a_named_pipe_is_stamped_only_with_a_sensor_id(options):
    def summary(*more):
        content = Path("clip.cf32").read_bytes()
        threading.Thread(target=Path("pipe").write_bytes, args=[content], daemon=True).start()
        return json.loads(
            invoke("pipe", "--format", "cf32", "--json", *options, *more).output.splitlines()[-1]
        )

    os.mkfifo("pipe")
    assert "run" not in summary()
    assert summary("--sensor-id", "roof")["sensor"] == "roof"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_alerts_and_the_process_though_the_source_is_silent(number, options):
    with launch("-", "--format", "cf32", "--json", *options, stdin=PIPE) as process:
        process.stdin.write(Path("clip.cf32").read_bytes())
        process.stdin.flush()
        next(line for line in process.stdout if b'"start"' in line)
        process.send_signal(number)
        *_, end, summary = map(json.loads, process.stdout)
        assert (process.wait(), process.stderr.read()) == (0, b"")
    assert (end["state"], summary["type"], summary["complete"]) == ("end", "summary", False)


def test_a_closed_pipe_ends_the_run_quietly(options):
    with (
        Path("/dev/zero").open("rb") as zeros,
        launch("-", "--format", "cf32", "--bursts", *options, stdin=zeros) as process,
    ):
        process.stdout.readline()
        process.stdout.close()
        assert process.wait() == 0
        assert process.stderr.read().count(b"\n") == 1  # "Listening to ..."
