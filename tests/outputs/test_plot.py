# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest
from block_kit import RATE_HZ, noise, with_drone
from dronewatch.dsp.waterfall import Strip, Waterfall
from dronewatch.errors import InputError
from dronewatch.events import Alert, Detection, Progress
from dronewatch.outputs import plot
from dronewatch.reports import Summary
from dronewatch.stream import Chunk
from matplotlib.image import imread


def strip_of(samples, step):
    waterfall = Waterfall(RATE_HZ, 300e-6)
    strip = Strip(0.0, waterfall.row_s, 50, waterfall.bins)
    for first in range(0, len(samples), step):
        for tile in waterfall.push(Chunk((samples[first : first + step],), first / RATE_HZ, (0.0,))):
            strip.add(tile)
    return strip


def test_a_short_burst_stays_in_its_place_in_a_long_overview():
    samples = with_drone(0.5, 0.3, 0.301)
    strip = strip_of(samples, 50_000)
    rows, bins = strip.power_db.shape
    row, column = np.unravel_index(strip.power_db.argmax(), (rows, bins))
    assert rows <= 50
    assert row / rows * strip.end_s == pytest.approx(0.3, abs=0.02)
    assert (column / bins - 0.5) * RATE_HZ == pytest.approx(100e3, abs=10e3)
    assert np.array_equal(strip.power_db, strip_of(samples, 999).power_db)


def test_a_long_run_is_drawn_with_a_zoom_from_a_bounded_history(tmp_path):
    path, samples = tmp_path / "run.png", noise(100_000)
    output = plot.Plot(path, "$\\broken$ 无人机", RATE_HZ, None, offsets=True)
    for step in range(40):
        time_s = step / 10
        output.see(Chunk((samples,), time_s, (0.0,)))
        bursts = [Detection("frsky", 0.9, time_s + n * 2e-3, 1e-3, 1e5, 1e5, 20) for n in range(50)]
        alerts = [Alert("start", 1, "frsky", "high", 0.9, 1.5, 1e5, 1e5, 20, "")] * (step == 20)
        output.write([*bursts, *alerts, Progress(time_s + 0.1, 0, RATE_HZ)])
    assert len(output._tiles) <= 12 and len(output._bursts) <= 600
    output.write([Summary(4_000_000, 0, 2000, 1, 4.0, 0, 0, 0, {"frsky": 2000}, "cpu", True)])
    output.close()
    (zoom,) = output._picture.zooms
    assert len(zoom.bursts) in (20, 21) and not np.isnan(zoom.strips[0.0].power_db).any()
    assert len(output._picture.overview.bursts) <= plot.MAX_BOXES
    assert imread(path).shape[:2] == (960, 1600)


@pytest.mark.parametrize("name", ["samples.png", "clip.cf32", "missing/run.png", "folder.png"])
def test_only_a_picture_is_overwritten(name, tmp_path):
    (tmp_path / "folder.png").mkdir()
    noise(9).tofile(tmp_path / "samples.png")
    with pytest.raises(InputError):
        plot.check_picture_path(tmp_path / name)
