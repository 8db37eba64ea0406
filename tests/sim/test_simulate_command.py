# SPDX-License-Identifier: GPL-3.0-or-later
"""`dronewatch simulate`."""

import numpy as np
import pytest
from click.testing import CliRunner
from dronewatch.cli.main import main
from dronewatch.recordings import open_recording
from dronewatch.sim.scenes import named_scene


def simulate(*arguments):
    return CliRunner().invoke(main, ["simulate", *map(str, arguments)])


def test_the_recording_holds_the_scene_and_is_never_overwritten(tmp_path):
    arguments = (
        "frsky",
        tmp_path / "out",
        "--seed",
        3,
        "--seconds",
        0.1,
        "--rate",
        "10M",
        "--center",
        "2430M",
    )
    assert simulate(*arguments).exit_code == 0
    assert simulate("quiet", tmp_path / "out", "--seconds", 0.001).exit_code == 2
    recording = open_recording(tmp_path / "out.sigmf-meta")
    scene = named_scene("frsky", seed=3, duration_s=0.1, sample_rate_hz=10e6, centers_hz=(2430e6,))
    assert (recording.sample_rate_hz, recording.centers_hz) == (10e6, (2430e6,))
    assert np.array_equal(np.concatenate([chunk.bands[0] for chunk in recording.chunks()]), scene.render()[0])
    assert scene.annotations
    for stored, true in zip(recording.annotations, scene.annotations, strict=True):
        assert stored.label == true.label and stored.time_s == pytest.approx(true.time_s, abs=1e-7)


@pytest.mark.parametrize(
    ("seconds", "message"), [("inf", "finite"), ("-1", "one sample"), ("1e9", "GB free")]
)
def test_an_impossible_length_is_refused_and_leaves_nothing(tmp_path, seconds, message):
    result = simulate("demo", tmp_path / "out", "--seconds", seconds)
    assert result.exit_code == 2 and message in result.output
    assert not list(tmp_path.iterdir())
