# SPDX-License-Identifier: GPL-3.0-or-later
"""Port names, stream tags, and events as PMT messages.

A PMT symbol is never freed, so only keys and fixed words become symbols. Other text is a UTF-8 u8vector.
"""

import json
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
import pmt

from dronewatch.events import Detection
from dronewatch.reports import Event, event_from_dict, event_to_dict

DETECTIONS = pmt.intern("detections")
ALERTS = pmt.intern("alerts")
HEALTH = pmt.intern("health")
EVENTS = pmt.intern("events")
BATCHES = pmt.intern("batches")

RX_TIME = pmt.intern("rx_time")
RX_FREQ = pmt.intern("rx_freq")
RX_RATE = pmt.intern("rx_rate")

Message = Any  # pmt has no type stubs
Tags = Sequence[tuple[Message, Message]]

_SYMBOL_KEYS = frozenset({"type", "state", "label", "severity", "problems"})
_U8VECTOR_HEADER = struct.Struct(">BBIBx")  # PMT's wire form: uniform vector, u8, length, one padding byte


def radio_tags(time_s: float, center_hz: float, sample_rate_hz: float) -> Tags:
    """The keys and values that gr-uhd puts on the first sample after a start, a retune or an overflow."""
    seconds, fraction = divmod(time_s, 1.0)
    return [
        (RX_TIME, pmt.make_tuple(pmt.from_uint64(int(seconds)), pmt.from_double(fraction))),
        (RX_RATE, pmt.from_double(sample_rate_hz)),
        *([(RX_FREQ, pmt.from_double(center_hz))] if center_hz else []),  # zero stands for unknown
    ]


def _from_bytes(data: bytes) -> Message:
    # init_u8vector converts byte by byte, a hundred times slower than this.
    return pmt.deserialize_str(_U8VECTOR_HEADER.pack(0x0A, 0x00, len(data), 1) + data)


def _to_bytes(vector: Message) -> bytes:
    return bytes(pmt.serialize_str(vector)[_U8VECTOR_HEADER.size :])


def _to_pmt(value: Any, key: str = "") -> Message:
    if isinstance(value, str):
        return pmt.intern(value) if key in _SYMBOL_KEYS else _from_bytes(value.encode())
    if isinstance(value, float):
        return pmt.from_double(value)
    if isinstance(value, dict):
        result = pmt.make_dict()
        for name in reversed(value):
            result = pmt.dict_add(result, pmt.intern(name), _to_pmt(value[name], name))
        return result
    if isinstance(value, list | tuple):
        return pmt.make_tuple(*(_to_pmt(item, key) for item in value))
    return pmt.to_pmt(value.item() if isinstance(value, np.generic) else value)


def _from_pmt(message: Message) -> Any:
    if pmt.is_real(message):
        return pmt.to_double(message)
    if pmt.is_u8vector(message):
        return _to_bytes(message).decode()
    if pmt.is_tuple(message):
        return [_from_pmt(pmt.tuple_ref(message, index)) for index in range(pmt.length(message))]
    if pmt.is_dict(message):
        items = (pmt.nth(index, message) for index in range(pmt.length(message)))
        return {pmt.symbol_to_string(pmt.car(item)): _from_pmt(pmt.cdr(item)) for item in items}
    return pmt.to_python(message)


def to_message(event: Event) -> Message:
    """One event as a PMT dictionary with the keys of its JSON line. What is unknown is left out."""
    return _to_pmt({key: value for key, value in event_to_dict(event).items() if value is not None})


def to_batch(events: Sequence[Event]) -> Message:
    """Many events of one model in one message, at a fraction of the cost of a dictionary each."""
    rows, notes, labels = [], [], list[str]()
    for event in events:
        if isinstance(event, Detection):
            box = (event.time_s, event.duration_s, event.center_hz, event.bandwidth_hz, event.snr_db)
            rows.append((event.confidence, *box, event.truncated, *event.probabilities.values()))
            labels = labels or list(event.probabilities)
            is_plain = not (event.findings or event.subcarrier_spacing_hz)
            notes.append(event.label if is_plain else event_to_dict(event))
        else:
            notes.append(event_to_dict(event))
    text = json.dumps([labels, notes], default=np.generic.item)
    return pmt.make_tuple(_from_bytes(text.encode()), _from_bytes(np.array(rows, np.float64).tobytes()))


def _from_batch(message: Message) -> list[Event]:
    labels, notes = json.loads(_to_bytes(pmt.tuple_ref(message, 0)))
    rows = iter(np.frombuffer(_to_bytes(pmt.tuple_ref(message, 1))).reshape(-1, 7 + len(labels)).tolist())
    events: list[Event] = []
    for note in notes:
        if isinstance(note, str):
            confidence, time_s, duration_s, center_hz, bandwidth_hz, snr_db, truncated, *shares = next(rows)
            box = (time_s, duration_s, center_hz, bandwidth_hz, snr_db)
            probabilities = dict(zip(labels, shares, strict=True))
            events.append(Detection(note, confidence, *box, bool(truncated), probabilities))
            continue
        if note["type"] == "burst":
            next(rows)
        events.append(event_from_dict(note))
    return events


def from_message(message: Message) -> list[Event]:
    """The events in a dictionary or a batch. Raises ValueError for anything else."""
    try:
        return _from_batch(message) if pmt.is_tuple(message) else [event_from_dict(_from_pmt(message))]
    except (KeyError, TypeError, IndexError, RuntimeError, StopIteration) as error:
        raise ValueError(f"not an event: {error!r}") from error
