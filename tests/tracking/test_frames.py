# SPDX-License-Identifier: GPL-3.0-or-later
import pytest
from dronewatch.errors import InputError
from dronewatch.events import Detection, Progress
from dronewatch.inference.card import ModelCard
from dronewatch.tracking.frames import FrameTracker
from hypothesis import given
from hypothesis import strategies as st

CARD = ModelCard("dc-cnn", ("-", "a", "b"), ("a", "b"), "dft", (4e7, 4e7), "nothing")
BAND = (2442e6, 80e6)
FRAME_S = 0.125


def frame(label, time_s, confidence=0.9, center_hz=BAND[0]):
    return Detection(label, confidence, time_s, FRAME_S, center_hz, BAND[1], 12.0)


def track(frames, progress_every=1, end_s=None):
    """A string stands for back-to-back frames with these labels."""
    if isinstance(frames, str):
        frames = [frame(label, index * FRAME_S) for index, label in enumerate(frames)]
    tracker, alerts = FrameTracker(CARD, agreeing=3, window=5), []
    for index, detection in enumerate(frames):
        if index % progress_every == 0:
            alerts += tracker.advance(Progress(detection.time_s, *BAND))
        tracker.add(detection)
    alerts += tracker.advance(Progress(end_s or len(frames) * FRAME_S, *BAND))
    return alerts + tracker.finish()


def story(alerts):
    return [(alert.state, alert.id, alert.label, alert.time_s) for alert in alerts]


def test_k_of_n_frames_start_an_alert_on_the_band():
    start, end = track("--a-a-" + "aa" + "-" * 20)
    assert story([start, end]) == [("start", 1, "a", 6 * FRAME_S), ("end", 1, "a", 2.0)]
    assert (start.center_hz, start.bandwidth_hz, start.snr_db) == (*BAND, 12.0)
    assert start.evidence == "3 of 5 frames by dc-cnn"


@pytest.mark.parametrize("labels", ["", "-", "-" * 9, "a--a--a--a", "ab-ab-", "a-", "a-b-", "aa---"])
def test_scattered_frames_and_background_do_not_alert(labels):
    assert track(labels) == []


@pytest.mark.parametrize("labels", ["a", "aa", "a-a", "aaa", "a-aa"])
def test_a_short_clip_needs_the_same_share_of_its_frames(labels):
    assert [alert.state for alert in track(labels)] == ["start", "end"]


def test_a_few_gated_frames_of_a_long_stream_do_not_alert():
    assert track([frame("a", 0), frame("a", 5), frame("a", 9.9)], end_s=10) == []


def test_silence_ends_an_alert_and_a_return_starts_another():
    frames = [frame("a", start_s + index * FRAME_S) for start_s in (0, 5) for index in range(3)]
    assert story(track(frames, end_s=5.5)) == [
        ("start", 1, "a", 0.25),
        ("end", 1, "a", 1.375),
        ("start", 2, "a", 5.25),
        ("end", 2, "a", 5.5),
    ]


def test_only_a_change_is_an_update():
    frames = [frame("a", index * FRAME_S, 0.6 if index < 20 else 0.99) for index in range(60)]
    alerts = track(frames)
    assert [alert.state for alert in alerts] == ["start", "update", "update", "end"]
    assert alerts[-1].confidence == pytest.approx(0.99)


def test_bands_vote_apart():
    frames = [frame("ab"[index % 2], index * FRAME_S, center_hz=1e9 * (index % 2)) for index in range(6)]
    assert [(alert.label, alert.center_hz) for alert in track(frames)[:2]] == [("a", 0), ("b", 1e9)]


@given(st.text("ab--", max_size=80), st.integers(2, 90))
def test_every_alert_ends_and_progress_changes_nothing(labels, progress_every):
    alerts = track(labels)
    assert alerts == track(labels, progress_every)
    starts, ends = (sorted(a.id for a in alerts if a.state == state) for state in ("start", "end"))
    assert starts == ends == list(range(1, len(starts) + 1))


@pytest.mark.parametrize("agreeing, window", [(0, 5), (6, 5)])
def test_an_impossible_vote_is_refused(agreeing, window):
    with pytest.raises(InputError, match="cannot agree"):
        FrameTracker(CARD, agreeing, window)
