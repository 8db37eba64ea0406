# SPDX-License-Identifier: GPL-3.0-or-later
"""The tracker block's settings for a frame model."""

import pytest
from block_kit import RATE_HZ, only, stored
from dronewatch.blocks.event_block import DONE, SYSTEM
from dronewatch.blocks.messages import DETECTIONS, from_message, to_message
from dronewatch.blocks.tracker import tracker
from dronewatch.errors import InputError
from dronewatch.events import Alert, Detection, Progress
from dronewatch.inference.card import ModelCard
from gnuradio import blocks, gr

CARD = ModelCard("test", ("-", "a"), ("a",), "dft", (RATE_HZ, RATE_HZ), "nothing")


def alerts(**vote):
    """Every other frame of 20 is the drone's."""
    top, tracking, debug = gr.top_block(), tracker(CARD, **vote), blocks.message_debug()
    top.msg_connect(tracking, "alerts", debug, "store")
    for index, label in enumerate("a-" * 10):
        tracking.post(DETECTIONS, to_message(Detection(label, 0.9, index * 1e-3, 1e-3, 0.0, RATE_HZ, 20.0)))
    tracking.post(DETECTIONS, to_message(Progress(9.0, 0.0, RATE_HZ)))
    tracking.post(SYSTEM, DONE)
    top.run()
    return only(Alert, [event for message in stored(debug) for event in from_message(message)])


def test_the_vote_and_the_hold_time_can_be_set():
    assert alerts() == []
    start, end = alerts(agreeing_frames=3, window_frames=5, hold_s=2.5)
    assert start.evidence == "3 of 5 frames by test"
    assert end.time_s == pytest.approx(0.019 + 2.5)


def test_an_impossible_vote_is_refused():
    with pytest.raises(InputError, match="17 of 16"):
        tracker(CARD, agreeing_frames=17)
