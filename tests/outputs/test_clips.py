# SPDX-License-Identifier: GPL-3.0-or-later
import resource
import shutil
from dataclasses import replace

import numpy as np
import pytest
import sigmf
from block_kit import noise
from dronewatch.errors import InputError
from dronewatch.events import Alert, Detection, Progress
from dronewatch.monitor import watch
from dronewatch.outputs import clip_store
from dronewatch.outputs.clip_store import ClipStore
from dronewatch.outputs.clips import Clips
from dronewatch.outputs.sensor import Sensor
from dronewatch.recordings import open_recording
from dronewatch.sim.scenes import named_scene
from dronewatch.stream import Chunk
from site_kit import SENSOR, alert

RATE_HZ, CENTER_HZ, CLIP_BYTES = 4e6, 2.44e9, 320_000
DRONE = Detection("frsky", 0.9, 0.010, 0.002, CENTER_HZ + 1e6, 200e3, 30.0)
NEIGHBOURS = [
    replace(DRONE, label="wifi", center_hz=CENTER_HZ - 1e6),
    replace(DRONE, label="zigbee", time_s=0.005),
]


def tone(burst, times_s):
    is_on = (times_s >= burst.time_s) & (times_s < burst.time_s + burst.duration_s)
    return is_on * np.exp(2j * np.pi * (burst.center_hz - CENTER_HZ) * times_s)


def save(folder, number=1, quota_bytes=10**9, sensor=SENSOR):
    times_s = np.arange(80_000) / RATE_HZ
    samples = (noise(80_000) + sum(tone(each, times_s) for each in [DRONE, *NEIGHBOURS])).astype(np.complex64)
    clips = Clips(ClipStore(folder, quota_bytes, sensor, RATE_HZ), 1, 0.01)
    for first in range(0, 80_000, 7000):
        clips.see(Chunk((samples[first : first + 7000],), first / RATE_HZ, (CENTER_HZ,)))
    samples[:] = 0  # GNU Radio reuses its buffers
    clips.write([*NEIGHBOURS, DRONE, alert(number=number, time_s=DRONE.time_s), Progress(0.02, 0, 0)])
    clips.close()
    return clips.courier


def test_a_clip_holds_the_drone_and_nobody_else(tmp_path):
    save(tmp_path)
    (meta,) = tmp_path.glob("*.sigmf-meta")
    clip = sigmf.fromfile(str(meta))
    clip.validate()
    samples = clip.read_samples()
    times_s = clip.get_global_field("dronewatch:time_s") + np.arange(len(samples)) / RATE_HZ
    levels = [abs(np.vdot(tone(each, times_s), samples)) / 8000 for each in [DRONE, *NEIGHBOURS]]
    assert levels == pytest.approx([1, 0, 0], abs=0.005)
    assert np.std(samples[:8000].real) == pytest.approx(0.01, rel=0.2)
    assert [each["core:label"] for each in clip.get_annotations()] == ["frsky"]


def test_the_quota_takes_only_this_sensors_oldest_clips(tmp_path):
    save(tmp_path, 8, sensor=Sensor("roof_2"))
    save(tmp_path, 9)
    for path in list(tmp_path.glob("*_9_*")):
        path.rename(path.with_stem("roof_keep"))
    (tmp_path / "roof_notes.sigmf-meta").write_text("[]")
    others = set(tmp_path.iterdir())
    for number in range(1, 5):
        save(tmp_path, number, quota_bytes=2.5 * CLIP_BYTES)
    assert others < set(tmp_path.iterdir())
    assert sorted(path.stem.split("_")[-2] for path in set(tmp_path.iterdir()) - others) == list("3344")


def test_a_full_disk_costs_only_the_clip(tmp_path, monkeypatch, caplog):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (CLIP_BYTES // 2, limits[1]))
    try:
        assert save(tmp_path).dropped == 1
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == []
    assert save(tmp_path).delivered == 1
    monkeypatch.setattr(clip_store, "RESERVE_BYTES", 2 * shutil.disk_usage(tmp_path).total)
    assert save(tmp_path, 2).dropped == 1
    assert len(list(tmp_path.iterdir())) == 2
    assert "the disk is full" in caplog.text


def test_a_clip_that_cannot_fit_in_memory_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"0\.2 s at most"):
        Clips(ClipStore(tmp_path, 10**10, SENSOR, 40e6), 2, 1.0)


def test_a_late_alert_takes_the_next_burst(tmp_path):
    clips = Clips(ClipStore(tmp_path, 10**9, SENSOR, 1e5), 1, 0.1)
    for step in range(30):
        clips.see(Chunk((noise(10_000),), step / 10, (CENTER_HZ,)))
    clips.write([alert(), Progress(2.5, 0, 0), replace(DRONE, time_s=2.6), Progress(3, 0, 0)])
    clips.close()
    (meta,) = tmp_path.glob("*.sigmf-meta")
    assert sigmf.fromfile(str(meta)).get_global_field("dronewatch:time_s") == pytest.approx(2.52)


def test_the_monitor_reads_the_serial_again_from_a_clip(tmp_path):
    scene = named_scene("demo", duration_s=0.07)
    clips = Clips(ClipStore(tmp_path, 10**9, SENSOR, scene.sample_rate_hz), 1, 0.02)
    for chunk in scene.chunks():
        clips.see(chunk)
    clips.write(events := list(watch(scene)))
    clips.close()
    (meta,) = tmp_path.glob("*dji_droneid.sigmf-meta")
    again = list(watch(open_recording(meta)))
    first, second = (next(each for each in run if isinstance(each, Alert)) for run in (events, again))
    assert first.identity["serial"] == second.identity["serial"]
    assert ["wifi" in run[-1].labels for run in (events, again)] == [True, False]
