# SPDX-License-Identifier: GPL-3.0-or-later
"""Timing, on a simulated clock. Each sample holds its own tick, and the centre that it was taken at."""

import os
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from dronewatch.dsp.alignment import Mark
from dronewatch.radios.ledger import Ledger
from dronewatch.radios.reception import Reception, Stretch
from dronewatch.radios.ring import Ring
from dronewatch.radios.scan_plan import Stop, Sweep
from hypothesis import given, settings
from hypothesis import strategies as st

RATE_HZ = 1e4
PACKET = 50
STILL = [Stop((1.0,))]
SCAN = [Stop((1.0,), 0.2), Stop((2.0,), 0.2), Stop((3.0,), 0.2)]


class Bench:
    """A radio whose samples wait in the driver until they are read."""

    def __init__(self, stops, has_clock, tags_retunes=False, drift=0.0):
        self.has_clock, self.tags_retunes, self.rate_hz = has_clock, tags_retunes, RATE_HZ * (1 + drift)
        self.now_s, self.tick, self.tag_now = 0.0, 0, True
        self.tunings, self.stretches = [(-1.0, 1.0)], []
        self.reception = Reception(RATE_HZ, Sweep(stops, RATE_HZ, 0), self.tune, lambda: 500 + self.now_s)

    def tune(self, centers_hz):
        self.now_s += 0.03
        self.tunings.append((self.now_s, centers_hz[0]))
        self.tag_now |= self.tags_retunes

    def run(self, duration_s):
        for _ in range(round(duration_s * RATE_HZ / PACKET)):
            ticks = self.tick + np.arange(PACKET)
            times_s, centers = np.transpose(self.tunings)
            samples = ticks + 1j * centers[np.searchsorted(times_s, ticks / self.rate_hz) - 1]
            timestamp = (7, self.tick / RATE_HZ) if self.has_clock else None
            marks = [Mark(self.reception.aligner.used[0], timestamp, 9.0)] if self.tag_now else []
            self.tick, self.tag_now = self.tick + PACKET, False
            self.now_s = max(self.now_s + 2e-4, self.tick / self.rate_hz + 1e-3)
            self.stretches += self.reception.take([samples], [marks])
        return self

    def overflow(self, lost_s, backlog_s=0.09, tagged=True):
        self.tick, self.tag_now = self.tick + round(lost_s * RATE_HZ), tagged
        self.now_s += lost_s + backlog_s
        return self

    def of(self, fate):
        assert all(one.position + one.length == other.position for one, other in pairwise(self.stretches))
        return [stretch for stretch in self.stretches if stretch.fate == fate]

    def errors_s(self):
        return np.array([each.position - each.bands[0][0].real for each in self.of("kept")]) / RATE_HZ


def test_an_overflow_is_measured_exactly_by_a_radios_clock():
    bench = Bench(STILL, True).run(0.5).overflow(0.123).run(0.5)
    assert [stretch.length for stretch in bench.of("lost")] == [1230]
    assert not bench.errors_s().any()


@pytest.mark.parametrize(("lost_s", "tagged"), [(0.001, True), (0.3, True), (1.5, False)])
def test_without_one_the_wall_clock_measures_it_in_spite_of_a_backlog(lost_s, tagged):
    bench = Bench(STILL, False).run(0.5)
    for _ in range(3):
        bench.overflow(lost_s, tagged=tagged).run(0.5)
    assert len(bench.of("lost")) == 3
    assert np.abs(bench.errors_s()).max() < 1e-3


def test_a_small_loss_that_nothing_marks_is_made_good():
    bench = Bench(STILL, False).run(0.5).overflow(0.1, tagged=False).run(2.5)
    assert len(bench.of("lost")) == 1 and abs(bench.errors_s()[-1]) < 1e-3


@pytest.mark.parametrize("drift", [-1e-4, 1e-4])
def test_neither_drift_nor_a_backlog_is_a_loss(drift, monkeypatch):
    monkeypatch.setattr(sys.modules[__name__], "PACKET", 1000)
    bench = Bench(STILL, False, drift=drift).run(300).overflow(0, 0.3, tagged=False).run(3)
    assert not bench.of("lost") and not bench.errors_s().any()


@pytest.mark.parametrize("has_clock", [True, False])
@pytest.mark.parametrize("tags_retunes", [True, False])
def test_a_scan_keeps_no_sample_from_another_centre(has_clock, tags_retunes):
    bench = Bench(SCAN, has_clock, tags_retunes).run(2)
    assert not bench.of("lost") and not bench.errors_s().any()
    assert 0.75 < sum(each.length for each in bench.of("kept")) / bench.tick < 0.85
    for _ in range(9):
        bench.overflow(0.13).run(0.31)
    assert {each.centers_hz for each in bench.of("kept")} == {(1.0,), (2.0,), (3.0,)}
    assert all((each.bands[0].imag == each.centers_hz[0]).all() for each in bench.of("kept"))


def test_the_wall_clock_bridges_a_reopening():
    now_s = [100.0]
    ledger = Ledger(RATE_HZ, lambda: now_s[0])
    ledger.enter(Stretch("settling", 0, 200, (1.0,)))
    assert ledger.enter(Stretch("kept", 200, 10_000, (1.0,))).position == 0
    assert (ledger.time_coverage, ledger.problems) == (1, ())
    now_s[0] += 3.1
    assert ledger.time_s == pytest.approx(4.1)
    ledger.new_opening()
    assert ledger.enter(Stretch("kept", 0, 1000, (1.0,))).position == 40_000
    ledger.enter(Stretch("shed", 1000, 9000, (1.0,)))
    assert (ledger.samples["lost"], ledger.reopened, ledger.overflows) == (30_000, 1, 0)
    assert (ledger.time_coverage, ledger.problems) == (pytest.approx(0.22), ("overload",))


@settings(max_examples=40, deadline=None)
@given(st.lists(st.integers(0, 70), max_size=40))
def test_the_ring_gives_back_in_order_all_that_it_did_not_shed(lengths):
    ring, waiting, position = Ring.create(100, 2), [], 0
    writer = Ring(ring.fd, 2)
    os.close(ring.fd)
    for length in lengths:
        if length % 3:
            band = (position + np.arange(length)).astype(np.complex64)
            told = writer.write(Stretch("kept", position, length, (1.0, 2.0), (band, -band)))
            assert told.fate == "kept" or sum(each.length for each in waiting) + length > 50
            waiting += [told] * (told.fate == "kept")
            position += length
        elif waiting:
            oldest = waiting.pop(0)
            lower, upper = np.hstack([np.array(part) for part in ring.read(oldest.length)])
            assert (
                list(lower) == list(-upper) == list(range(oldest.position, oldest.position + oldest.length))
            )


def test_a_scanner_finds_droneid_within_a_sweep():
    script = Path(__file__).parents[2] / "benchmarks" / "scanner.py"
    command = [sys.executable, script, "--band", "2405M-2437M", "--trials", "1", "--seed", "1"]
    words = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert words[:4] == ["found", "1", "of", "1:"] and float(words[5]) < 2.5
