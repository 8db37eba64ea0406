# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest
from dronewatch.errors import InputError
from dronewatch.recordings import open_recording
from dronewatch.sim.dronerf import (
    BANDS_HZ,
    TURN_S,
    segment_names,
    segment_scene,
    with_stand_ins,
    write_dronerf,
)
from dronewatch.sim.scene import Scene

SHORT = {"duration_s": 0.0005, "most_segments": 1}


def test_the_set_has_dronerfs_227_segments():
    assert len(segment_names()) == 227 and len(segment_names(2)) == 20


def test_files_read_back_as_the_scene_in_converter_counts(tmp_path):
    write_dronerf(tmp_path, **SHORT)
    assert len(list(tmp_path.glob("*/*.csv"))) == 20
    path = tmp_path / "sim_wifi_b/10111L_0.csv"
    assert path.read_text().count("\n") == 1 and path.read_text().endswith(".000000\n")
    (samples,) = next(open_recording(path).chunks()).bands
    assert np.abs(samples - 16384 * segment_scene("10111", 0, 0.0005).render()[0]).max() < 0.71


def test_writing_again_only_fills_gaps_and_never_overwrites(tmp_path):
    write_dronerf(tmp_path, **SHORT)
    lost, edited = tmp_path / "background/00000H_0.csv", tmp_path / "sim_wifi_c/11000L_0.csv"
    content = lost.read_bytes()
    lost.unlink()
    edited.write_text("edited")
    write_dronerf(tmp_path, **SHORT)
    assert lost.read_bytes() == content and edited.read_text() == "edited"
    with pytest.raises(InputError, match="other settings"):
        write_dronerf(tmp_path, duration_s=0.001, most_segments=1)
    with pytest.raises(InputError, match="GB"):
        write_dronerf(tmp_path / "huge", duration_s=1e6)


def test_modes_differ_in_traffic():
    def airtime(code):
        return (
            sum(a.duration_s for a in segment_scene(code, 0, 0.2).annotations if a.label == "sim_wifi_a")
            / 0.2
        )

    assert [airtime(f"100{mode}") for mode in ("00", "01", "10", "11")] == pytest.approx(
        [0.17, 0.2, 0.33, 0.46], abs=0.05
    )


def test_stand_ins_take_turns():
    annotations = with_stand_ins(Scene(40e6, BANDS_HZ, 8 * TURN_S)).annotations
    turns = {
        (a.emitter, int((a.time_s + a.duration_s / 2) // TURN_S))
        for a in annotations
        if a.emitter and 0.01 < a.time_s % TURN_S < TURN_S - 0.01
    }
    assert turns == {(1, 1), (2, 2), (3, 3), (1, 5), (2, 6), (3, 7)}
