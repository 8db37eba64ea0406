# SPDX-License-Identifier: GPL-3.0-or-later
import io
import json
import math
from dataclasses import replace

import pytest
from dronewatch.errors import InputError
from dronewatch.events import Alert, Detection, Progress
from dronewatch.outputs.json_lines import EventLog, JsonLines
from dronewatch.outputs.output import Output, fan_out
from dronewatch.outputs.terminal import Terminal
from dronewatch.reports import Health, Summary
from rich.console import Console

AIR_TEXT = "[bold red]x[/]\x1b[2J\n\u202e:smile:"
ALERT = Alert(
    "start", 1, "remote_id", "high", 0.987654, 0.5, 2.437e9, 16.6e6, 12.0, "beacon", {"ssid": AIR_TEXT}
)
BURST = Detection("wifi", 0.9, 0.1, 1e-3, 2.437e9, 16.6e6, -math.inf)


def as_json(events, **options):
    file = io.StringIO()
    JsonLines(file, **options).write(events)
    assert file.getvalue().isascii()
    return [json.loads(line, parse_constant=pytest.fail) for line in file.getvalue().splitlines()]


def on_terminal(events):
    file = io.StringIO()
    Terminal(Console(file=file, force_terminal=False)).write(events)
    return file.getvalue()


def test_json_is_strict_and_shows_bursts_only_if_asked():
    events = [BURST, Progress(1, 0, 0), ALERT, replace(ALERT, identity={})]
    first, second = as_json(events)
    assert (first["confidence"], first["identity"], first["version"]) == (0.9877, {"ssid": AIR_TEXT}, 1)
    assert "identity" not in second
    assert as_json(events, bursts=True)[0]["snr_db"] is None


def test_text_from_the_air_stays_text_on_a_terminal():
    text = on_terminal([ALERT])
    assert r"ssid [bold red]x[/]\x1b[2J\n\u202e:smile:" in text
    assert len(text.splitlines()) == 3


def test_a_deaf_run_is_not_called_a_quiet_sky():
    summary = Summary(1000, 0, 0, 0, 0.1, 0, 0, 0, {}, "cpu", True)
    assert "No drone found." in on_terminal([summary])
    assert "not healthy" in on_terminal([Health(0.1, ("no_signal",), 0, 0, 0), summary])


def test_the_log_appends_even_after_a_cut_line(tmp_path):
    path = tmp_path / "events.jsonl"
    path.write_text('{"type": "ale')
    for _ in range(2):
        EventLog(path).write([ALERT, BURST])
    cut, *lines = path.read_text().splitlines()
    assert cut == '{"type": "ale'
    assert [(line["id"], line["version"], "logged_at" in line) for line in map(json.loads, lines)] == [
        (1, 1, True)
    ] * 2


def test_the_log_leaves_other_files_alone(tmp_path):
    path = tmp_path / "clip.sigmf-meta"
    path.write_text('{"global": {}}')
    with pytest.raises(InputError, match="not an event log"):
        EventLog(path)
    assert path.read_text() == '{"global": {}}'


def test_every_output_is_closed_when_one_fails():
    closed = []

    class Failing(Output):
        def close(self):
            closed.append(self)
            raise OSError

    outputs = [Failing(), Failing()]
    with pytest.raises(OSError):
        fan_out([], outputs)
    assert closed == outputs


def test_a_live_terminal_shows_its_coverage_and_deafness():
    file = io.StringIO()
    listening = Health(1, (), 0, 0, 0, -120.0, overflows=2, band_coverage=0.24, time_coverage=0.9)
    deaf = Health(2, ("unplugged",), 0, 0, 0, detail="no device")
    Terminal(Console(file=file), is_live=True).write([listening, listening, deaf])
    status, alarm, _ = file.getvalue().splitlines()
    assert status.endswith("floor -120 dB/Hz, 24% of the band, 90% of the time, 2 overflows")
    assert "DEAF" in alarm
    assert alarm.endswith("(no device)")
