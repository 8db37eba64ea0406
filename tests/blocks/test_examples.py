# SPDX-License-Identifier: GPL-3.0-or-later
"""Compiles every example flowgraph, and runs those that need no radio."""

import ast
import json
import os
import runpy
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import yaml
from block_kit import noise
from dronewatch.dsp.framers import make_framer
from dronewatch.dsp.records import record_dtype
from dronewatch.installation import BLOCKS_FOLDER, find_program
from dronewatch.sim.dronerf import TURN_S
from paper_kit import CENTERS_HZ, RATE_HZ, two_bands

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.grc"))
FRAME_EXAMPLES = ("dft_dc_cnn", "stft_resnet", "td_random_forest")


def untouched_blocks():
    """The blocks that no example uses, with little more than the settings that Companion first gives them."""

    def block(name, kind, **parameters):
        return {"name": name, "id": kind, "parameters": parameters, "states": {"state": "enabled"}}

    options = {"id": "defaults", "generate_options": "no_gui", "run_options": "run"}
    return {
        "options": {"parameters": options, "states": {"state": "enabled"}},
        "blocks": [
            block("samp_rate", "variable", value="1e6"),
            block("clip", "dronewatch_recording_source", path="a clip.cf32", sample_rate_hz="samp_rate"),
            block("psd", "dronewatch_psd_framer", frame_samples="5e4"),
            block("frames", "blocks_vector_sink_x", type="float", vlen="512 + 1024"),
        ],
        "connections": [["clip", "0", "psd", "0"], ["psd", "0", "frames", "0"]],
        "metadata": {"file_format": 1},
    }


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    environment = os.environ | {"HOME": str(folder), "GRC_BLOCKS_PATH": str(BLOCKS_FOLDER)}
    (folder / "defaults.grc").write_text(yaml.safe_dump(untouched_blocks()))
    flowgraphs = [*EXAMPLES, folder / "defaults.grc"]
    subprocess.run([find_program("grcc"), "-o", folder, *flowgraphs], env=environment, check=True)
    return folder


def started_alerts(log):
    lines = log.read_text().split("\n")[:-1] if log.exists() else []
    return [event for event in map(json.loads, lines) if event.get("state") == "start"]


def test_every_example_compiles(compiled):
    assert {path.stem for path in EXAMPLES} == {"burst_monitor", "dual_band_usrp", *FRAME_EXAMPLES}
    for example in EXAMPLES:
        assert ast.parse((compiled / f"{example.stem}.py").read_text()).body


@pytest.mark.parametrize("name", FRAME_EXAMPLES)
def test_a_frame_example_frames_as_its_card_says_and_hears_the_first_transmitter(compiled, tmp_path, name):
    log = tmp_path / "events.jsonl"
    top = runpy.run_path(str(compiled / f"{name}.py"))[name](duration_s=1.2 * TURN_S, log_path=str(log))
    top.run()
    assert any(
        alert["label"] == "sim_wifi_a" and alert["time_s"] >= TURN_S - 0.01 for alert in started_alerts(log)
    )

    card, bands = top.classify.model.card, two_bands(200_000)
    top.framer.framer.restart(0.0, CENTERS_HZ)
    from_card = make_framer(card.framer, RATE_HZ, CENTERS_HZ, **card.framer_parameters)
    assert top.framer.framer.push(*bands).tobytes() == from_card.push(*bands).tobytes()


def test_the_other_blocks_run_as_companion_sets_them_up(compiled, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    noise(100_000).tofile("a clip.cf32")
    top = runpy.run_path(str(compiled / "defaults.py"))["defaults"]()
    top.run()
    records = np.array(top.frames.data(), np.float32).view(record_dtype(1024))
    assert records["time_s"][records["flags"] == 0].tolist() == [0, 0.05]


def test_the_burst_monitor_alerts_beside_its_waterfall_and_ends_on_a_signal(compiled, tmp_path):
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen", "XDG_CONFIG_HOME": str(tmp_path)}
    log = tmp_path / "burst_monitor.jsonl"
    process = subprocess.Popen([sys.executable, compiled / "burst_monitor.py"], cwd=tmp_path, env=environment)
    try:
        while process.poll() is None and not started_alerts(log):
            time.sleep(0.05)
        process.terminate()
        assert process.wait(60) == 0
    finally:
        process.kill()
    assert started_alerts(log)[0]["label"].startswith("dji_")
