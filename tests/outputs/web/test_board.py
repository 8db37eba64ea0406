# SPDX-License-Identifier: GPL-3.0-or-later
import json

import pytest
from dronewatch.outputs.web.board import MAX_HISTORY, MAX_LISTED_ALERTS, STALL_S, START_S, Board
from dronewatch.reports import Health, Summary
from web_kit import alert, burst, progress


def health(*problems):
    return Health(0.1, problems, 0, 0, 0)


def test_an_alert_is_active_until_it_ends():
    board = Board()
    board.write([burst(), burst(), alert(), alert("update", identity={"serial": "A1"})])
    state = board.state()
    (active,) = state["alerts"]
    assert (active["identity"], state["history"], state["bursts"]) == ({"serial": "A1"}, [], {"wifi": 2})
    board.write([alert("end", snr_db=float("nan"))])
    state = json.loads(json.dumps(board.state(), allow_nan=False))
    assert (state["alerts"], state["alert_count"]) == ([], 0)
    assert state["history"][0]["started_at"] == active["started_at"]


@pytest.mark.parametrize(
    ("problems", "status"),
    [
        ((), "listening"),
        (("clipping", "lost_samples", "non_finite", "overload"), "impaired"),
        (("no_signal",), "deaf"),
        (("stalled",), "deaf"),
        (("clipping", "unplugged"), "deaf"),
        (("never_heard_of",), "deaf"),
    ],
)
def test_problems_decide_the_status(problems, status):
    board = Board()
    board.write([progress(0.1), health(*problems)])
    assert board.state()["status"] == status
    assert tuple(problem["name"] for problem in board.state()["problems"]) == problems


def test_a_pipeline_that_does_not_move_is_deaf_without_saying_so():
    now_s = 0.0
    board = Board(lambda: now_s)
    assert board.state()["status"] == "starting"
    now_s += START_S + 1
    assert board.state()["status"] == "deaf"
    board.write([progress(0.1)])
    assert board.state()["status"] == "listening"
    now_s += STALL_S + 1
    board.write([progress(0.1), health()])
    assert board.state()["status"] == "deaf"
    board.write([Summary(0, 0, 0, 0, 0.1, 0, 0, 0, {}, "cpu", True)])
    assert board.state()["status"] == "stopped"


def test_lists_are_bounded_and_keep_what_matters():
    board = Board()
    board.write([alert(id=0), *(alert(id=number, severity="low") for number in range(1, 500))])
    board.write([alert("end", id=number) for number in range(1, 300)])
    board.write([health("clipping"), health()] * 300)
    state = board.state()
    assert (state["alert_count"], len(state["alerts"]), state["alerts"][0]["id"]) == (
        201,
        MAX_LISTED_ALERTS,
        0,
    )
    assert len(state["history"]) == 2 * MAX_HISTORY
    assert [entry["id"] for entry in state["history"] if entry["type"] == "alert"] == list(
        range(299, 199, -1)
    )
