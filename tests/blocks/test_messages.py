# SPDX-License-Identifier: GPL-3.0-or-later
from dataclasses import replace

import numpy as np
import pmt
import pytest
from dronewatch.blocks.messages import from_message, to_batch, to_message
from dronewatch.events import Alert, Detection, Finding, Progress
from dronewatch.reports import Health

BURST = Detection("wifi", 0.75, 1.5, 1e-3, 2.437e9, 16.6e6, 12.5, True, {"wifi": 0.75, "lte": 0.25})
IDENTITY = {"serial": "Ünï\x1b", "latitude": 51.4, "sequence": 589}
EVENTS = [
    BURST,
    replace(BURST, label="remote_id", findings=(Finding("remote_id", 1.0, "valid checksum", IDENTITY),)),
    Progress(2.0, 2.44e9, 40e6),
    replace(BURST, time_s=2.5),
    Alert("start", 1, "frsky", "high", 0.9, 1.0, 2.44e9, 1e5, 9.0, "9 ms period"),
    Alert("end", 2, "remote_id", "high", 1.0, 1.0, 2.44e9, 1e5, 9.0, "", IDENTITY),
    Health(0.1, (), 0, 0, 0, -120.5),
    Health(0.2, ("clipping", "lost_samples"), 5, 0, 2**40),
]


def symbols_in(message):
    if pmt.is_symbol(message):
        return {str(message)}
    if pmt.is_tuple(message):
        return set().union(*(symbols_in(pmt.tuple_ref(message, i)) for i in range(pmt.length(message))))
    return symbols_in(pmt.car(message)) | symbols_in(pmt.cdr(message)) if pmt.is_pair(message) else set()


@pytest.mark.parametrize("event", EVENTS)
def test_an_event_survives_as_a_dictionary(event):
    assert pmt.is_dict(to_message(event))
    assert from_message(to_message(event)) == [event]


@pytest.mark.parametrize("events", [EVENTS, EVENTS[2:3], []])
def test_events_survive_in_a_batch(events):
    assert from_message(to_batch(events)) == events


def test_other_blocks_can_read_the_keys():
    keys = pmt.to_python(to_message(replace(EVENTS[4], snr_db=np.float32(9), id=np.int64(1))))
    assert (keys["type"], keys["label"], keys["snr_db"], keys["id"]) == ("alert", "frsky", 9.0, 1)
    assert bytes(keys["evidence"]) == b"9 ms period"


def test_changing_text_makes_no_symbols_which_are_never_freed():
    first, second = (replace(EVENTS[5], evidence=text, identity={"serial": text}) for text in "AB")
    assert symbols_in(to_message(first)) == symbols_in(to_message(second))
    assert symbols_in(to_batch([first, BURST])) == set()


@pytest.mark.parametrize("value", [None, 3, "burst", (), (1, 2), {"type": "burst"}, {"type": 1}, np.ones(3)])
def test_anything_else_is_refused(value):
    with pytest.raises(ValueError):
        from_message(pmt.to_pmt(value))
