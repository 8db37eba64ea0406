# SPDX-License-Identifier: GPL-3.0-or-later
"""What the first bytes of a headerless file plainly show about its format.

Every test asks for positive evidence, so that silence, clipping and odd levels show nothing.
"""

import re

import numpy as np
from numpy.typing import NDArray

from dronewatch.errors import InputError

HEAD_BYTES = 1 << 17
_FEWEST_VALUES = 200
_SIGNATURES = {
    b"PK\x03\x04": "a zip archive",
    b"\x1f\x8b\x08\x00": "a gzip archive",
    b"\x1f\x8b\x08\x08": "a gzip archive",
    b"\xfd7zXZ": "an xz archive",
    b"Rar!": "a RAR archive",
    b"\x89PNG": "a picture",
    b"%PDF": "a PDF document",
    b"\xd4\xc3\xb2\xa1": "a packet capture",
    b"\x0a\x0d\x0d\x0a": "a packet capture",
    b"RIFF": "a WAV file, whose name must end in .wav",
    b"\x93NUMPY": "a NumPy file, whose name must end in .npy",
}


def _share_of_everyday_floats(words: NDArray[np.uint32]) -> float:
    exponents = (words >> 23) & 0xFF
    return float(np.mean((exponents > 127 - 40) & (exponents < 127 + 30)))


def _is_float32(head: bytes) -> bool:
    words = np.frombuffer(head, "<u4")
    words = words[(words << 1 != 0) & np.isfinite(words.view("<f4"))]
    if len(words) < _FEWEST_VALUES or len(np.unique(words)) < 4:
        return False
    if np.array_equal(words[4:] >> 31, words[:-4] >> 31):  # an 8-bit tone at an eighth of the rate would pass
        return False
    # Integers that look like floats by chance still do with their halves swapped.
    return _share_of_everyday_floats(words) > 0.99 and _share_of_everyday_floats(words << 16) < 0.6


def _share_of_everyday_doubles(words: NDArray[np.uint64]) -> float:
    values = np.abs(words.view("<f8"))
    return float(np.mean((values > 2.0**-40) & (values < 2.0**30)))


def _is_float64(head: bytes) -> bool:
    words = np.frombuffer(head, "<u8")
    words = words[words != 0]
    signs = np.signbit(words.view("<f8"))
    if len(words) < _FEWEST_VALUES or np.array_equal(signs[4:], signs[:-4]):  # a tone in integers would pass
        return False
    # Narrower values that look like doubles by chance still do when moved along by one of them.
    moved = max(_share_of_everyday_doubles(words << np.uint64(bits)) for bits in (16, 32))
    return _share_of_everyday_doubles(words) > 0.99 and moved < 0.6


def _cannot_be_float(head: bytes, dtype: str) -> bool:
    """Small integers read as floats are absurdly small when positive, and absurdly large when negative."""
    with np.errstate(invalid="ignore"):
        values = np.abs(np.frombuffer(head, dtype))
        values = values[values != 0]
        if len(values) < _FEWEST_VALUES:
            return False
        return bool(min(np.mean(values < 1e-15), np.mean(~(values < 1e15))) > 0.05)


def _is_int16(low: NDArray[np.int8], high: NDArray[np.int8]) -> bool:
    used = (low != 0) | (high != 0)
    low, high = low[used], high[used]
    if len(low) < _FEWEST_VALUES or high.min() == high.max():
        return False
    only_sign_in_high_byte = np.mean(high == low >> 7) > 0.95 and low.std() > 2
    low_byte_is_even = np.bincount(low.view(np.uint8), minlength=256).min() > len(low) / 256 / 4
    return bool(only_sign_in_high_byte or (low_byte_is_even and low.std() > 2.5 * high.std()))


def _is_int8(low: NDArray[np.int8], high: NDArray[np.int8]) -> bool:
    """Beside a high byte that is in use, the low byte of a 16-bit value would be spread evenly."""
    used = (high > 1) | (high < -2)
    first, second = low[used].astype(int), high[used].astype(int)
    if len(first) < _FEWEST_VALUES or min(len(np.unique(first)), len(np.unique(second))) < 6:
        return False
    shares = np.bincount(np.where(first < 0, ~first, first), minlength=128) / len(first)
    gathers_near_zero = shares[:48].sum() > 0.65 and shares.argmax() <= 12
    # Clipped values of the other formats look like 0 and -1 here, but as a spike.
    smoothly = shares[0] < 2 * shares[1]
    return bool(gathers_near_zero and smoothly and abs(np.corrcoef(first, second)[0, 1]) < 0.3)


def _whole_words(head: bytes) -> bytes:
    return head[: len(head) // 8 * 8]


def evident_format(head: bytes) -> str | None:
    head = _whole_words(head)
    if _is_float32(head):
        return "cf32"
    if _is_float64(head):
        return "cf64"
    signed = np.frombuffer(head, np.int8)
    if _is_int16(signed[0::2], signed[1::2]):
        return "cs16"
    for name, values in (("cs8", signed), ("cu8", signed ^ np.int8(-128))):
        if _is_int8(values[0::2], values[1::2]):
            return name
    return None


def check_holds_samples(name: str, head: bytes) -> None:
    kind = next((kind for signature, kind in _SIGNATURES.items() if head.startswith(signature)), None)
    if head[257:262] == b"ustar":
        kind = "a tar archive"
    if re.fullmatch(rb"(?:\xef\xbb\xbf)?[\t\r\n -~]{16,}", head) and re.search(rb"[\n ,]", head):
        kind = "text"
    if kind:
        raise InputError(f"{name} is {kind}. It is not raw IQ samples: give the recording itself.")


def check_format(name: str, head: bytes, format_name: str) -> None:
    """Refuses samples that plainly are not in `format_name`."""
    float_dtype = {"cf32": "<f4", "cf64": "<f8"}.get(format_name)
    evident = evident_format(head)
    if float_dtype:
        wrong = _cannot_be_float(_whole_words(head), float_dtype)
        wrong |= format_name == "cf64" and evident == "cf32" and _holds_two_floats(head)
    else:
        wrong = evident not in (None, format_name)
    if wrong:
        fix = f"they look like {evident}. Give --format {evident}" if evident else "give the right --format"
        raise InputError(f"the samples of {name} are not in the format {format_name}: {fix}.")


def _holds_two_floats(head: bytes) -> bool:
    """In a float64 that was widened from fewer bits, the lower word has at most three bits in use."""
    return len(np.unique(np.frombuffer(_whole_words(head), "<u4")[0::2])) > 8
