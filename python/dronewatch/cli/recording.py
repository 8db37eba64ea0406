# SPDX-License-Identifier: GPL-3.0-or-later
"""Writes a labelled recording of any source, and says whether it is fit to train on."""

import itertools
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from types import FrameType

import click
import numpy as np

from dronewatch.cli.opening import source_of
from dronewatch.cli.settings import Settings
from dronewatch.disk import check_space
from dronewatch.dsp.burst_framer import SAMPLE_RATES_HZ, BurstFramer
from dronewatch.dsp.feeding import frames_of
from dronewatch.dsp.health import HealthMeter
from dronewatch.errors import InputError
from dronewatch.monitor.live import Live
from dronewatch.monitor.sources import SCENE_PREFIX, Source
from dronewatch.outputs.wording import advice, printable
from dronewatch.recordings import open_recording
from dronewatch.recordings.formats import named_format
from dronewatch.recordings.labelled import BACKGROUND_LABEL
from dronewatch.recordings.sigmf_writer import SigmfWriter, sigmf_paths
from dronewatch.stream import Chunk, SampleStream
from dronewatch.units import format_hz

SILENT_RADIO_S = 10.0  # long enough for a stalled radio to be reopened
_LONGEST_NAME_BYTES = 255
_POLL_S = 0.1
_CLEAR_SNR_DB = 2.0  # noise alone gives a few fainter bursts every second


class _Stopped(BaseException):
    """Carries the number of a signal."""


def _check_label(label: str) -> None:
    is_name = label.isprintable() and 0 < len(label.encode()) <= _LONGEST_NAME_BYTES
    if not is_name or label != label.strip() or "/" in label or label.startswith((".", "__")):
        raise InputError(
            f"{label!r} cannot be a label, which is also a folder's name. Give a short one with no slash, "
            "no space at either end, and no dot or two underscores in front."
        )


def _unused_path(folder: Path) -> Path:
    stamp = datetime.now(UTC).strftime("%Y%m%dT%H%M%SZ")
    paths = (folder / (stamp if n == 1 else f"{stamp}-{n}") for n in itertools.count(1))
    return next(path for path in paths if not any(each.exists() for each in sigmf_paths(path)))


@contextmanager
def _stopping_on_signals() -> Iterator[None]:
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def stop(number: int, frame: FrameType | None) -> None:
        for each in numbers:  # a second one must not cut short the closing of the files
            signal.signal(each, signal.SIG_IGN)
        raise _Stopped(number)

    handlers = {number: signal.getsignal(number) for number in numbers}
    for number in numbers:
        if handlers[number] != signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


class _Recorder:
    def __init__(self, source: Source, writer: SigmfWriter, sample_format: str) -> None:
        self._source, self._writer, self._format = source, writer, named_format(sample_format)
        self._meter = HealthMeter(source.sample_rate_hz, len(source.centers_hz), source.full_scale)
        self._done = threading.Event()
        self.problems: dict[str, None] = {}
        self.gaps = 0

    def copy(self, stream: SampleStream, sample_count: int) -> None:
        writer, live = self._writer, self._source.live
        centers_hz = None
        try:
            if live:
                live.start(self._warm_up)
            with click.progressbar(length=sample_count, label="Recording", file=sys.stderr) as progress:
                for chunk in stream.chunks():
                    if centers_hz is None:
                        writer.start_time = datetime.now(UTC) if live else getattr(stream, "start_time", None)
                        if live and self._source.is_radio:
                            threading.Thread(target=self._end_on_silence, args=[live], daemon=True).start()
                    self.gaps += chunk.follows_gap and chunk.centers_hz == centers_hz
                    centers_hz, left = chunk.centers_hz, sample_count - writer.sample_count
                    chunk = replace(chunk, bands=tuple(band[:left] for band in chunk.bands))
                    writer.write(chunk)
                    self._measure(chunk)
                    progress.update(len(chunk.bands[0]))
                    if writer.sample_count >= sample_count:
                        break
        finally:
            self._done.set()
            self._close_window()
            if live:
                live.close()

    def _warm_up(self) -> None:
        silence = np.zeros(2, np.complex64)
        HealthMeter(self._source.sample_rate_hz, 1, 1.0).clean([silence])
        self._format.encode(silence, 1.0)

    def _end_on_silence(self, radio: Live) -> None:
        count, heard_s = -1, 0.0
        while not self._done.wait(_POLL_S):
            if self._writer.sample_count != count:
                count, heard_s = self._writer.sample_count, time.monotonic()
            elif time.monotonic() - heard_s > SILENT_RADIO_S:
                radio.close()
                return

    def _measure(self, chunk: Chunk) -> None:
        bands = list(chunk.bands)
        while len(bands[0]):
            room = self._meter.room
            self._meter.clean([np.ascontiguousarray(band[:room]) for band in bands])
            bands = [band[room:] for band in bands]
            if not self._meter.room:
                self._close_window()

    def _close_window(self) -> None:
        time_s = self._writer.sample_count / self._source.sample_rate_hz
        if health := self._meter.close_window(time_s, 0, None):
            self.problems |= dict.fromkeys(health.problems)


def _holds_a_burst(path: Path) -> bool:
    recording = open_recording(path)
    if not SAMPLE_RATES_HZ[0] <= recording.sample_rate_hz <= SAMPLE_RATES_HZ[1]:
        return True  # there is no telling
    framer = BurstFramer(recording.sample_rate_hz, recording.centers_hz, confirm=False)
    return any(
        np.greater(records["snr_db"], _CLEAR_SNR_DB).any()
        for records in frames_of(framer, recording.chunks())
    )


def _noise_warning(label: str) -> str:
    if label.lower() == BACKGROUND_LABEL:
        fix = "Unless the site is that quiet, check the antenna"
    else:
        fix = "Check the antenna, the gain and the centre, and that the drone is on"
    return f"the recording holds nothing but noise. {fix}"


def record(settings: Settings, label: str, seconds: float, folder: Path) -> None:
    _check_label(label)
    source = source_of(settings, endless=True)
    stream: SampleStream = source.make_block().stream
    is_scene = settings.source[0].startswith(SCENE_PREFIX)
    is_integer = source.is_radio or is_scene or settings.format in ("cs16", "cs8", "cu8")
    # 16 bits hold all that a converter gives, in half the space.
    sample_format = "cs16" if is_integer else "cf32"
    asked = max(round(seconds * source.sample_rate_hz), 1)
    wanted = min(asked, stream.sample_count or asked)
    size_bytes = wanted * len(source.centers_hz) * named_format(sample_format).sample_bytes
    check_space(folder, size_bytes, "Lower --seconds or --rate, or give a --folder on another disk.")
    path = _unused_path(folder / label)
    writer = SigmfWriter(
        path,
        source.sample_rate_hz,
        sample_format=sample_format,
        full_scale=source.full_scale,
        description=f"{label}, simulated" if is_scene else label,
    )
    recorder, status, fault = _Recorder(source, writer, sample_format), 0, None
    try:
        with _stopping_on_signals(), writer:
            recorder.copy(stream, wanted)
    except _Stopped as stopped:
        writer.close()
        status = 128 + stopped.args[0]
    except (OSError, RuntimeError) as error:
        fault = f"the recording broke off: {error}"
    finally:
        if not writer.sample_count:
            with suppress(OSError):  # it holds earlier recordings
                path.parent.rmdir()
    if source.is_radio and writer.sample_count < wanted and not (status or fault):
        fault = advice("stalled")

    if writer.sample_count:
        rate = format_hz(source.sample_rate_hz, "S/s")
        length_s = writer.sample_count / source.sample_rate_hz
        click.echo(f"Wrote {printable(writer.meta_path)}: {length_s:.4g} s at {rate}")
        warnings = [advice(problem) for problem in recorder.problems]
        if recorder.gaps:
            warnings.append(f"samples are missing at {recorder.gaps} place(s), which the recording marks")
        if not (status or fault):
            if writer.sample_count < asked:
                warnings.append(f"the source ended before {seconds:g} s")
            if "no_signal" not in recorder.problems and not _holds_a_burst(writer.meta_path):
                warnings.append(_noise_warning(label))
        for warning in warnings:
            click.echo(f"Warning: {warning}.", err=True)
    elif not (status or fault):
        raise InputError(f"{source.name} gave no samples, so nothing was written. Check the source.")
    if fault:
        raise click.ClickException(fault)
    if status:
        sys.exit(status)
