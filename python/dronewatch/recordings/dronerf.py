# SPDX-License-Identifier: GPL-3.0-or-later
"""The DroneRF data set: interleaved I and Q as text, with the band and the class in the file's name."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numba
import numpy as np
from numpy.typing import NDArray

from dronewatch.arrays import Floats
from dronewatch.errors import InputError
from dronewatch.recordings.binary import whole_samples
from dronewatch.recordings.recording import Bands, Capture, Recording

SAMPLE_RATE_HZ = 40e6
CENTERS_HZ = {"L": 2422e6, "H": 2462e6}
_NAME = re.compile(r"(?P<code>[01]{5})(?P<band>[LH])_(?P<segment>\d+)\.csv", re.IGNORECASE)
_DRONES = {"000": "background", "100": "bebop", "101": "ar", "110": "phantom"}
_MODES = {"00": "connected", "01": "hovering", "10": "flying", "11": "video"}

_BLOCK_BYTES = 1 << 18
_SLACK_BYTES = 8  # the parser looks this far ahead
_LF, _CR, _SPACE, _QUOTE, _PLUS, _COMMA, _MINUS, _POINT, _ZERO, _SEMICOLON, _E = b'\n\r "+,-.0;e'
_SIX_ZEROS = int.from_bytes(b".000000", "little")


@dataclass(frozen=True, order=True)
class DroneRfName:
    """What `10000L_3.csv` says: the class's code, the segment, and the band, L or H."""

    code: str
    segment: int
    band: str

    @property
    def drone(self) -> str:
        """background, bebop, ar or phantom."""
        return _DRONES[self.code[:3]]

    @property
    def mode(self) -> str | None:
        """connected, hovering, flying or video; None for the background."""
        return None if self.drone == "background" else _MODES[self.code[3:]]


def parse_dronerf_name(path: Path | str) -> DroneRfName | None:
    match = _NAME.fullmatch(Path(path).name)
    if not match or match["code"][:3] not in _DRONES:
        return None
    return DroneRfName(match["code"], int(match["segment"]), match["band"].upper())


@numba.njit(cache=True, nogil=True)
def _count_values(text: NDArray[np.uint8]) -> int:
    """Counts the places where a value ends."""
    count = np.int32(0)
    for index in range(len(text) - 1):
        this, following = text[index], text[index + 1]
        inside = (this > _QUOTE) & (this != _COMMA) & (this != _SEMICOLON)
        outside = (following <= _QUOTE) | (following == _COMMA) | (following == _SEMICOLON)
        count = np.int32(count + (inside & outside))
    return int(count)


@numba.njit(cache=True, nogil=True)
def _parse_values(
    text: NDArray[np.uint8], at: int, end: int, delimiter: int, values: Floats, count: int
) -> tuple[int, int]:
    """Stops at `end`, which follows a delimiter, or at a field that is not a plain number.

    Returns where it stopped, and the new count of `values`.
    """
    one = np.uint64(1)  # unsigned indices spare numba the test for negative ones
    position = np.uint64(at)
    usual_ending = np.uint64(_SIX_ZEROS | delimiter << 56)
    while position < np.uint64(end):
        field = position
        while text[position] == _SPACE and delimiter != _SPACE:
            position += one
        negative = text[position] == _MINUS
        position += np.uint64(negative)
        first_digit, value = position, 0.0
        while np.uint8(text[position] - _ZERO) < 10:
            value = value * 10 + (text[position] - _ZERO)
            position += one
        if position == first_digit or (text[first_digit] == _ZERO and position > first_digit + one):
            return int(field), count
        ending = np.uint64(0)
        for byte in range(8):
            ending |= np.uint64(text[position + np.uint64(byte)]) << np.uint64(8 * byte)
        if ending == usual_ending:
            position += np.uint64(8)
        else:
            exponent = 0
            if text[position] == _POINT:
                position += one
                while np.uint8(text[position] - _ZERO) < 10:
                    value = value * 10 + (text[position] - _ZERO)
                    exponent -= 1
                    position += one
            sign = text[position + one]
            if text[position] | 0x20 == _E and (sign == _PLUS or sign == _MINUS):  # noqa: SIM109
                position += np.uint64(2)
                first_digit, power = position, 0
                while np.uint8(text[position] - _ZERO) < 10 and power < 100:
                    power = power * 10 + int(text[position] - _ZERO)
                    position += one
                if position == first_digit:
                    return int(field), count
                exponent += power if sign == _PLUS else -power
            position += np.uint64(text[position] == _CR and delimiter == _LF)
            if text[position] != delimiter or exponent < -200:
                return int(field), count
            position += one
            value /= 10.0**-exponent
        values[count] = value * (1 - 2 * negative)
        count += 1
    return int(position), count


class _Table:
    """A file with one row or one column of numbers."""

    def __init__(self, path: Path) -> None:
        self._path = path
        size = path.stat().st_size
        with path.open("rb") as file:
            head = file.read(4096)
            tail_start = file.seek(max(0, size - 4096))
            self._end = tail_start + len(file.read().rstrip(b" \t\r\n,;-\x1a"))
        body = head.removeprefix(codecs.BOM_UTF8).lstrip()
        self._start = len(head) - len(body)
        delimiter = re.search(rb"\n|[,;\t\r](?![\r\n])", body) or re.search(rb" ", body)
        self._delimiter = delimiter[0] if delimiter else b","

    def count(self) -> int:
        return sum(_count_values(np.frombuffer(text, np.uint8, end)) for text, end in self._texts())

    def blocks(self) -> Iterator[Floats]:
        total = 0
        for text, end in self._texts():
            characters, values = np.frombuffer(text, np.uint8), np.empty(end // 2 + 1, np.float32)
            at = count = 0
            while True:
                at, count = _parse_values(characters, at, end, self._delimiter[0], values, count)
                if at == end:
                    break
                field_end = text.index(self._delimiter, at)
                field, at = bytes(text[at:field_end]), field_end + 1
                if field.strip() or not self._delimiter.isspace() or self._delimiter == b"\t":
                    values[count] = self._unusual_value(field, total + count + 1)
                    count += 1
            total += count
            yield values[:count]

    def _unusual_value(self, field: bytes, place: int) -> float:
        digits = field.rstrip(b",;\t\r").strip(b' "')
        # A leading zero is what remains of a decimal comma or a thousands separator.
        if re.fullmatch(rb"[+-]?(nan|inf|((0|[1-9]\d{0,30})(\.\d*)?|\.\d+)(e[+-]?\d+)?)", digits.lower()):
            return float(digits)
        raise InputError(
            f"value {place} of {self._path} is {field[:30].decode(errors='replace')!r}, not a number. Save "
            "the file as UTF-8 with one row or one column of values, I then Q, decimal points and no heading."
        )

    def _texts(self) -> Iterator[tuple[bytearray, int]]:
        """One buffer, filled again and again, and where the last delimiter in it ends."""
        text, kept = bytearray(_BLOCK_BYTES + 1 + _SLACK_BYTES), 0
        with self._path.open("rb") as file:
            file.seek(self._start)
            while (left := self._end - file.tell()) > 0:
                got = file.readinto(memoryview(text)[kept : min(_BLOCK_BYTES, kept + left)])
                filled = kept + got
                if got == left:
                    text[filled] = self._delimiter[0]
                    filled += 1
                end = text.rfind(self._delimiter, 0, filled) + 1
                if not end:
                    raise InputError(f"{self._path} is not a row or a column of numbers. Check the file.")
                yield text, end
                kept = filled - end
                text[:kept] = text[end:filled]


def open_csv(path: Path) -> Recording:
    """Values stay in converter counts. A file that is not named as in DroneRF has no rate or centre."""
    table = _Table(path)
    next(table.blocks(), None)  # refuses other kinds of table before any long work
    sample_count = whole_samples(path, table.count(), 2)

    def read(chunk_samples: int) -> Iterator[Bands]:
        chunk, filled = np.empty(2 * min(chunk_samples, sample_count), np.float32), 0
        for values in table.blocks():
            while len(values):
                taken = min(len(values), len(chunk) - filled)
                chunk[filled : filled + taken] = values[:taken]
                values, filled = values[taken:], filled + taken
                if filled == len(chunk):
                    yield (chunk.view(np.complex64),)
                    chunk, filled = np.empty_like(chunk), 0
        if filled > 1:
            yield (chunk[: filled // 2 * 2].view(np.complex64),)

    recording = Recording(str(path), read, sample_count)
    if name := parse_dronerf_name(path):
        recording.sample_rate_hz = SAMPLE_RATE_HZ
        recording.captures = [Capture(centers_hz=(CENTERS_HZ[name.band],))]
    return recording
