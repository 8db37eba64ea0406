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

import pytest
from dronewatch.dsp.framers import make_framer
from dronewatch.installation import BLOCKS_FOLDER, find_program
from dronewatch.sim.dronerf import TURN_S
from paper_kit import CENTERS_HZ, RATE_HZ, two_bands

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.grc"))
FRAME_EXAMPLES = ("dft_dc_cnn", "stft_resnet", "td_random_forest")


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    environment = os.environ | {"HOME": str(folder), "GRC_BLOCKS_PATH": str(BLOCKS_FOLDER)}
    subprocess.run([find_program("grcc"), "-o", folder, *EXAMPLES], env=environment, check=True)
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
