# SPDX-License-Identifier: GPL-3.0-or-later
# ruff: noqa: F811
import json
import os
import pty
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE

import pytest
import radio_kit
import urllib3
from block_kit import loudness_model, with_drone
from click.testing import CliRunner
from dronewatch.cli.main import main
from site_kit import LOOPBACK, broker, free_port, payloads, wait_for, web_server  # noqa: F401

PIPED = ("monitor", "-", "--format", "cf32", "--json", "--site", "site.toml")


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with_drone(0.3, 0.1, 0.3).tofile("clip.cf32")
    model = loudness_model(tmp_path).name
    Path("site.toml").write_text(
        f'format_version = 1\nrate = "1M"\ncenter = 2.44e9\nmodel = "{model}"\nsensor-id = "roof"\n'
    )


def invoke(command, *arguments):
    return CliRunner().invoke(
        main, [command, "clip.cf32", "--site", "site.toml", *arguments], catch_exceptions=False
    )


@contextmanager
def launched(*arguments, program=("-m", "dronewatch"), **streams):
    streams = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE} | streams
    with subprocess.Popen([sys.executable, *program, *arguments], **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def raise_an_alert(process):
    process.stdin.write(Path("clip.cf32").read_bytes())
    process.stdin.flush()
    next(line for line in process.stdout if b'"start"' in line)


def page_state(url):
    return urllib3.request("GET", f"{url}api/state").json()


def test_a_short_recording_reaches_every_output_and_prints_the_same(broker):
    broker.start()
    messages = broker.subscribe()
    with web_server() as (url, accepted):
        result = invoke("monitor", "--json", "--mqtt", broker.url, "--webhook", url, "--log", "log")
    assert (result.exit_code, result.stdout) == (0, invoke("monitor", "--json").stdout)
    wait_for(lambda: "offline" in payloads(messages, "dronewatch/roof/status"))
    logged = [line for line in map(json.loads, Path("log").read_text().splitlines()) if "state" in line]
    for alerts in (payloads(messages, "dronewatch/roof/alert"), [body for _, _, body in accepted]):
        assert [(each["state"], each["time"]) for each in alerts] == [
            ("start", logged[0]["time"]),
            ("end", logged[1]["time"]),
        ]


def test_a_killed_monitor_leaves_its_will_and_never_showed_its_secrets(broker):
    broker.start()
    messages, url = broker.subscribe(), broker.url.replace("//", "//site:s3cret@")
    with launched(*PIPED, "--mqtt", url, "--web-token=s3cret") as process:
        raise_an_alert(process)
        title = Path(f"/proc/{process.pid}/cmdline").read_bytes()
        wait_for(lambda: payloads(messages, "dronewatch/roof/alert"))
    assert b"--mqtt ***" in title
    assert b"s3cret" not in title
    wait_for(lambda: payloads(messages, "dronewatch/roof/status") == ["online", "offline"])


def test_sigterm_flushes_the_outputs_that_work_and_abandons_the_others():
    with socket.create_server((LOOPBACK, 0)) as mute:
        hook = f"http://{LOOPBACK}:{mute.getsockname()[1]}/s3cret"
        dead = f"mqtt://{LOOPBACK}:{free_port()}"
        with launched(*PIPED, "--webhook", hook, "--mqtt", dead, "--log", "log") as process:
            raise_an_alert(process)
            process.send_signal(signal.SIGTERM)
            status, errors = process.wait(), process.stderr.read()
    assert (status, errors.count(b"not delivered"), b"s3cret" in errors) == (0, 2, False)  # 1 if it was late
    *_, end, summary = map(json.loads, Path("log").read_text().splitlines())
    assert (end["state"], summary["type"]) == ("end", "summary")


def test_the_rules_of_a_survey_silence_every_output():
    proposal = invoke("survey").output
    with Path("site.toml").open("a") as file:
        file.write(proposal[proposal.index("# 1 alert") :])
    result = invoke("monitor", "--log", "log")
    assert "No drone found." in result.output
    assert '"alert"' not in Path("log").read_text()
    assert "Nothing to ignore" in invoke("survey", "--seconds", "0.2").output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--ignore label=lood", "Did you mean 'loud'?"),
        ("--ignore loud", "like serial="),
        ("--clips clips", "other people's traffic"),
        ("--log clip.cf32", "not an event log"),
        ("--gain 20", "sets up a radio"),
        ("--mqtt http://site:s3cret@127.0.0.1", "mqtt://HOST:PORT"),
        ("--mqtt mqtt://127.0.0.1:1 --mqtt-password s3cret", "needs a user"),
        ("--mqtt mqtt://127.0.0.1:1 --mqtt-ca site.toml", "not encrypted"),
        ("--mqtt mqtts://127.0.0.1:1 --mqtt-ca site.toml", "Give a PEM certificate"),
        ("--prometheus localhost", "PORT or HOST:PORT"),
    ],
)
def test_bad_settings_have_status_2(arguments, message):
    result = invoke("monitor", *arguments.split())
    assert (result.exit_code, message in result.output, "s3cret" in result.output) == (2, True, False)


def test_the_page_outlives_a_recording_only_for_a_person_at_a_terminal():
    arguments = ("--web-address", f"{LOOPBACK}:{free_port()}")
    assert invoke("monitor", *arguments).exit_code == 0
    screen, terminal = pty.openpty()
    with launched(
        "monitor", "clip.cf32", "--site", "site.toml", *arguments, stdin=terminal, stderr=terminal
    ) as process:
        os.close(terminal)
        with os.fdopen(screen, "rb") as lines:
            next(line for line in lines if b"until Ctrl-C" in line)
            assert page_state(f"http://{arguments[1]}/")["status"] == "stopped"
            process.send_signal(signal.SIGINT)
            assert process.wait() == 0


def test_the_demo_plays_on_the_page_until_interrupted():
    with launched("demo", "--json", "--web-address", f"{LOOPBACK}:0") as process:
        url = process.stderr.readline().split()[-1].decode()
        start = json.loads(next(line for line in process.stdout if b'"start"' in line))
        wait_for(lambda: page_state(url)["alerts"])
        process.send_signal(signal.SIGINT)
        assert json.loads(process.stdout.readlines()[-1])["complete"] is False
        assert process.wait() == 0
    assert {"time", "sensor"} <= set(start)


def test_a_radio_from_the_site_file_reports_its_drone_and_its_unplugging(monkeypatch, tmp_path):
    openings = {"tone_hz": 2440.1e6, "samples": 300_000, "then": "crash"}, {"absent": True}
    source = f"uhd:{radio_kit.plug_in(monkeypatch, tmp_path, *openings)}"
    with Path("site.toml").open("a") as file:
        file.write(f"source = '{source}'\ngain = 20\nantenna = 'RX2'\n")

    program = (
        "import dronewatch.monitor, radio_kit; radio_kit.settings.open_uhd = radio_kit.open_usrp; "
        "from dronewatch.cli.main import main; main()"
    )
    monkeypatch.setenv("PYTHONPATH", str(Path(radio_kit.__file__).parent))
    with (
        web_server() as (url, accepted),
        launched("monitor", "--site", "site.toml", "--webhook", url, program=("-c", program)) as process,
    ):
        next(line for line in process.stdout if b"DEAF" in line)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
    assert any("unplugged" in body.get("problems", ()) for _, _, body in accepted)
    texts = [body["text"] for _, _, body in accepted]
    assert "roof: DRONE #1 loud at 2440.0 MHz" in texts
    assert texts[-1] == "roof: the monitor has stopped listening"
