# SPDX-License-Identifier: GPL-3.0-or-later
import re
import tomllib

import pytest
from dronewatch.events import Alert, Progress
from dronewatch.outputs.ignore import IgnoreList, Rule
from dronewatch.outputs.survey import Survey
from hypothesis import given
from hypothesis import strategies as st
from site_kit import SUMMARY, alert, health


def sifted(events, *rules):
    (passed,) = IgnoreList([Rule.from_keys(rule) for rule in rules]).sift([events])
    return passed


def states(events, *rules):
    return [event.state for event in sifted(events, *rules) if isinstance(event, Alert)]


def dji(state="start", time_s=0.5, **identity):
    return alert(state, label="dji_droneid", time_s=time_s, **identity)


@pytest.mark.parametrize(
    ("rule", "is_ignored"),
    [
        ({"label": "frsky"}, True),
        ({"label": "flysky"}, False),
        ({"frequency": "2440.5M"}, True),
        ({"frequency": "2442M"}, False),
        ({"label": "frsky", "frequency": "2.4G..2.45G"}, True),
        ({"label": "frsky", "frequency": "5.7G..5.9G"}, False),
        ({"serial": "OURS"}, False),
    ],
)
def test_a_rule_needs_all_that_it_states(rule, is_ignored):
    passed = sifted([alert(), SUMMARY], rule)
    assert (len(passed), passed[-1].alerts) == ((1, 0) if is_ignored else (2, 1))


def test_a_serial_that_is_decoded_later():
    ours, soon, late = {"serial": "ours"}, Progress(1.0, 0, 0), Progress(3.0, 0, 0)
    assert states([dji(), soon, dji("update", serial="OURS"), late, dji("end", serial="OURS")], ours) == []
    assert states([dji(), soon, dji("update", serial="THEIRS")], ours) == ["start", "update"]
    assert states([dji(), soon], ours) == []
    assert states([dji(), late], ours) == states([dji(), health("unplugged")], ours) == ["start"]
    assert states([dji(), dji("end")], ours) == ["start", "end"]
    start, _, end = sifted([dji(), late, dji("update", 4, serial="OURS"), dji("end", 5, serial="OURS")], ours)
    assert (start.state, end.state, end.time_s, end.identity) == ("start", "end", 4, {})


def test_an_alert_that_outgrows_its_rule_starts_and_one_that_moves_stays():
    assert states([alert(label="unknown_link"), alert("update")], {"label": "unknown_link"}) == ["start"]
    assert states([alert(), alert("update", center_hz=2.41e9)], {"frequency": "2.41G"}) == ["start", "update"]


@given(
    st.lists(st.tuples(st.sampled_from(["frsky", "remote_id"]), st.sampled_from(["", "A", "B"])), min_size=2)
)
def test_what_passes_has_a_start_and_an_end(steps):
    events = []
    for index, (label, serial) in enumerate(steps):
        state = {0: "start", len(steps) - 1: "end"}.get(index, "update")
        events += [
            alert(state, 1, label, index, **({"serial": serial} if serial else {})),
            Progress(index, 0, 0),
        ]
    passed = [each for each in sifted(events, {"serial": "A"}) if isinstance(each, Alert)]
    assert re.fullmatch("(su*e)*", "".join(each.state[0] for each in passed))
    assert all(each.identity.get("serial") != "A" for each in passed)


def test_a_survey_proposes_rules_that_silence_what_it_heard_and_little_else():
    heard = [
        alert(number=1, label="analog_video", center_hz=5.8e9),
        alert(number=2, label="analog_video", center_hz=5.8005e9),
        alert(number=3, label="analog_video", center_hz=5.74e9),
        alert(number=4, label="wifi_drone", address="a0:14:3d:00:00:01", model='"\n[[x]]'),
        alert(number=5, label="remote_id", serial='S"\\é'),
    ]
    others = [alert(number=6, label="dji_droneid"), alert(number=7, label="analog_video", center_hz=5.77e9)]
    survey = Survey()
    survey.write([*heard, others[0], health("clipping"), SUMMARY])
    rules = tomllib.loads(survey.proposal())["ignore"]
    assert len(rules) == 4
    assert "clipping" in survey.proposal()
    assert {each.id for each in sifted([*heard, *others, Progress(9, 0, 0)], *rules)[:-1]} == {6, 7}
