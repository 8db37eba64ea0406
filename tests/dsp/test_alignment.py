# SPDX-License-Identifier: GPL-3.0-or-later
import numpy as np
import pytest
from dronewatch.dsp.alignment import BandAligner, Mark
from dronewatch.errors import InputError
from hypothesis import given
from hypothesis import strategies as st

RATE_HZ, EPOCH = 50e6, 1_800_000_000


def stamp(offset, sample):
    return Mark(offset, (EPOCH, 0.25 + sample / RATE_HZ))


@given(st.lists(st.sets(st.integers(1, 59)), min_size=2, max_size=2), st.tuples(*[st.integers(1, 20)] * 2))
def test_samples_of_equal_time_are_paired_however_they_come(losses, sizes):
    kept = [np.array(sorted(set(range(61)) - lost)) for lost in losses]
    marks = [[stamp(i, n) for i, n in enumerate(own) if i == 0 or n != own[i - 1] + 1] for own in kept]
    aligner, paired = BandAligner(RATE_HZ, (1e9, 2e9)), []
    while aligner.used != [len(own) for own in kept]:
        windows = [range(used, used + size) for used, size in zip(aligner.used, sizes, strict=True)]
        samples = [own[window.start : window.stop] for own, window in zip(kept, windows, strict=True)]
        offered = [[m for m in own if m.offset in window] for own, window in zip(marks, windows, strict=True)]
        for chunk in aligner.align(samples, offered):
            lower, upper = (band.tolist() for band in chunk.bands)
            assert lower == upper
            assert round(chunk.time_s * RATE_HZ) == lower[0]
            assert chunk.follows_gap == (bool(paired) and lower[0] != paired[-1] + 1)
            paired += lower
    assert paired == sorted(set(kept[0]) & set(kept[1]))
    assert (aligner.lost, aligner.discarded) == (len(losses[0]) + len(losses[1]), len(losses[0] ^ losses[1]))


@pytest.mark.parametrize("mark", [stamp(10, -5000), Mark(10, center_hz=1e9)], ids=["clock reset", "no clock"])
def test_a_gap_of_unknown_length_breaks_the_stream_and_time_runs_on(mark):
    chunks = BandAligner(RATE_HZ, [1e9]).align([np.zeros(20)], [[stamp(0, 0), mark]])
    assert [(chunk.time_s, chunk.follows_gap) for chunk in chunks] == [(0, False), (10 / RATE_HZ, True)]


def test_radios_on_different_clocks_are_refused():
    with pytest.raises(InputError, match="clocks"):
        list(BandAligner(RATE_HZ, (1e9, 2e9)).align([np.zeros(9)] * 2, [[stamp(0, 0)], [Mark(0, (7, 0.0))]]))
