# SPDX-License-Identifier: GPL-3.0-or-later
"""WAV files with I on the left and Q on the right, as SDR#, SDR++ and HDSDR save them."""

import re
from pathlib import Path

import numpy as np

from dronewatch.errors import InputError
from dronewatch.recordings.binary import interleaved_reader, whole_samples
from dronewatch.recordings.formats import SampleFormat
from dronewatch.recordings.recording import Capture, Recording, real_valued
from dronewatch.units import parse_hz

_DTYPES = {"PCM_U8": "u1", "PCM_16": "<i2", "PCM_32": "<i4", "FLOAT": "<f4", "DOUBLE": "<f8"}
_CENTER_IN_NAME = re.compile(r"_(\d+k?Hz)(?:_|\b)")
_RIFF_LIMIT_BYTES = 1 << 32


def open_wav(path: Path) -> Recording:
    import soundfile

    with path.open("rb") as file:
        try:
            with soundfile.SoundFile(file, "r") as wav:
                channels, rate_hz, frames, subtype = wav.channels, wav.samplerate, wav.frames, wav.subtype
                container, offset = wav.format, file.tell()
        except soundfile.SoundFileError as error:
            raise InputError(
                f"{path} has no valid WAV header. If it holds raw samples, name it .iq and give --format."
            ) from error
        file.seek(0)
        little_endian_wav = container in ("WAV", "WAVEX", "RF64", "W64") and file.read(4) != b"RIFX"
        file.seek(max(0, offset - 4))
        stated_bytes = int.from_bytes(file.read(4), "little")
    if channels == 1:
        raise real_valued(path)
    if channels != 2 or subtype not in _DTYPES or not little_endian_wav:
        raise InputError(
            f"{path} is {container} with {channels} channels of {subtype}. Save it as a two-channel WAV of "
            "8-, 16- or 32-bit integers, or of floats."
        )
    sample_format = SampleFormat(np.dtype(_DTYPES[subtype]))
    stored_bytes = path.stat().st_size - offset
    # The length in the header stays zero when a recorder is killed, and wraps round at 4 GiB.
    if container.startswith("WAV") and not 0 < stated_bytes <= stored_bytes < _RIFF_LIMIT_BYTES:
        frames = whole_samples(path, stored_bytes, sample_format.sample_bytes)
    center = _CENTER_IN_NAME.search(path.stem)
    captures = [Capture(centers_hz=(parse_hz(center[1]) if center else 0.0,))]
    read = interleaved_reader(lambda: path.open("rb"), sample_format, [(offset, frames)])
    return Recording(str(path), read, frames, float(rate_hz), captures, sample_format)
