# SPDX-License-Identifier: GPL-3.0-or-later
import json
import math
import socket
import threading
from dataclasses import replace
from xml.etree import ElementTree

import pytest
import urllib3
from dronewatch.errors import InputError
from dronewatch.events import Detection, Progress
from dronewatch.outputs import cot, dispatch
from dronewatch.outputs.dispatch import Dispatcher, LogDestination, NoticeDestination
from dronewatch.outputs.endpoint import COT_PORTS, HTTP_PORTS, parse_endpoint, tls_context
from dronewatch.outputs.json_lines import EventLog
from dronewatch.outputs.prometheus import Prometheus
from dronewatch.outputs.sensor import Sensor
from dronewatch.outputs.webhook import Webhook
from prometheus_client.parser import text_string_to_metric_families
from site_kit import (
    LOOPBACK,
    SENSOR,
    SUMMARY,
    alert,
    health,
    make_certificate,
    server_context,
    wait_for,
    web_server,
)

BURST = Detection("wifi", 0.9, 0.1, 1e-3, 2.437e9, 16.6e6, 20.0)


class Stuck(NoticeDestination):
    kind = name = "stuck"

    def __init__(self):
        self.entered, self.released, self.got = threading.Event(), threading.Event(), []

    def send(self, items):
        self.entered.set()
        self.released.wait()
        self.got += items


def deliver(destination, events, sensor=SENSOR, **options):
    output = Dispatcher(sensor, [destination], **options)
    output.write(events)
    output.close()


def test_a_stuck_output_holds_up_no_other_and_a_flood_of_updates_costs_no_start(monkeypatch):
    monkeypatch.setattr(dispatch, "LANE_SIZES", (10, 3, 1, 1))
    stuck, free = Stuck(), Stuck()
    free.released.set()
    output = Dispatcher(SENSOR, [stuck, free])
    output.write([alert()])
    assert stuck.entered.wait(30)
    output.write(
        [alert(number=2), *(alert("update", time_s=step) for step in range(100)), alert("end"), SUMMARY]
    )
    wait_for(lambda: free.got and free.got[-1].event == SUMMARY)
    assert (output.couriers[0].waiting, output.couriers[0].dropped) == (7, 97)
    stuck.released.set()
    output.close()
    assert [notice.sequence for notice in stuck.got] == [1, 2, 100, 101, 102, 103, 104]
    assert [each.id for each in stuck.got[-1].open_alerts] == [2]


def test_closing_keeps_to_its_deadline(caplog):
    stuck = Stuck()
    deliver(stuck, [alert(), SUMMARY], deadline_s=lambda: -math.inf)
    assert "stuck: 2 not delivered" in caplog.text
    stuck.released.set()


def test_a_webhook_gets_alerts_and_problems_in_order_after_an_outage(caplog):
    answers = iter([503, 200, 400])
    with web_server(lambda body: next(answers, 200)) as (url, accepted):
        hook = Webhook(parse_endpoint(f"{url}/hook/s3cret?key=1", HTTP_PORTS), "t0ken")
        events = [alert(serial="@everyone"), alert("update"), health(), health("stalled"), health("stalled")]
        deliver(hook, [*events, health(), BURST, alert("end"), SUMMARY], bursts=True)
    assert [body["text"] for _, _, body in accepted] == [
        "roof: DRONE #1 frsky at 2440.0 MHz",
        "roof: no samples are arriving. Check the radio and its cable",
        "roof: healthy again",
        "roof: ended #1 frsky at 2440.0 MHz",
    ]
    path, headers, body = accepted[0]
    assert (path, headers["Authorization"], body["sensor"]) == ("/hook/s3cret?key=1", "Bearer t0ken", "roof")
    assert "status 503" in caplog.text
    assert "s3cret" not in caplog.text


def test_a_webhook_repeats_deafness_but_not_a_flickering_lesser_problem():
    with web_server() as (url, accepted):
        flicker = [health("lost_samples"), health(), health("stalled"), health()]
        deliver(Webhook(parse_endpoint(url, HTTP_PORTS)), [*flicker, *flicker, SUMMARY])
    assert [body["problems"] for _, _, body in accepted] == [["lost_samples"], [], *[["stalled"], []] * 2]


def test_a_fault_is_reported_over_tls(tmp_path):
    certificate, key = make_certificate(tmp_path)
    with web_server(tls=server_context(certificate, key)) as (url, accepted):
        endpoint = parse_endpoint(url, HTTP_PORTS)
        deliver(Webhook(endpoint, tls=tls_context(endpoint, certificate)), [alert()])
    assert [body.get("state") or body["problems"] for _, _, body in accepted] == ["start", "end", ["failed"]]


def markers_of(events, sensor):
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind((LOOPBACK, 0))
        endpoint = parse_endpoint(f"udp://{LOOPBACK}:{listener.getsockname()[1]}", COT_PORTS)
        deliver(cot.CursorOnTarget(endpoint, sensor), [*events, SUMMARY], sensor)
        listener.sendto(b"end", listener.getsockname())
        return [ElementTree.fromstring(each) for each in iter(lambda: listener.recv(1 << 16), b"end")]


def places(markers):
    return {
        each.get("type"): tuple(float(each.find("point").get(key)) for key in ("lat", "lon", "ce"))
        for each in markers
    }


def test_a_marker_is_at_the_decoded_position_else_around_the_sensor_else_absent():
    serial = '<a href="x">&\x01'
    named = alert(
        serial=serial, latitude=48.123456, longitude=11.5, pilot_latitude=48.1, pilot_longitude=11.4
    )
    markers = markers_of([named], Sensor("roof"))
    assert places(markers) == {cot.DRONE: (48.123456, 11.5, 9999999), cot.PILOT: (48.1, 11.4, 9999999)}
    assert markers[0].find("detail/contact").get("callsign") == serial.replace("\x01", r"\x01")
    assert markers[0].get("stale") > markers[0].get("time")
    assert places(markers_of([alert()], SENSOR)) == {
        cot.RADIO_ONLY: (51.5, -0.25, 800),
        cot.SENSOR: (51.5, -0.25, 9999999),
    }
    assert markers_of([alert(), health("stalled")], Sensor("roof")) == []


@pytest.mark.parametrize("scheme", ["tcp", "tls"])
def test_a_tak_server_that_hung_up_gets_the_open_alerts_and_the_deafness(scheme, tmp_path):
    certificate, key = make_certificate(tmp_path)

    def read_until(text):
        connection, received = listener.accept()[0], b""
        connection.settimeout(30)
        if scheme == "tls":
            connection = server_context(certificate, key).wrap_socket(connection, server_side=True)
        with connection:
            while not all(each in received for each in text):
                received += (part := connection.recv(1 << 16))
                assert part

    with socket.create_server((LOOPBACK, 0)) as listener:
        listener.settimeout(30)
        endpoint = parse_endpoint(f"{scheme}://{LOOPBACK}:{listener.getsockname()[1]}", COT_PORTS)
        tls = tls_context(endpoint, certificate, certificate, key) if scheme == "tls" else None
        output = Dispatcher(SENSOR, [cot.CursorOnTarget(endpoint, SENSOR, tls)], deadline_s=lambda: 0)
        output.write([alert()])
        read_until([b"frsky near roof"])
        output.write([health("unplugged")])
        read_until([b"roof UNPLUGGED", b"frsky near roof"])
        output.close()


def test_metrics():
    stuck = Stuck()
    others = Dispatcher(SENSOR, [stuck])
    output = Prometheus(LOOPBACK, 0, "roof", others.couriers)
    events = [BURST, Progress(1, 0, 0), alert(), alert(number=2), alert("end"), health("stalled", shed=7)]
    for each in (others, output):
        each.write(events)
    assert stuck.entered.wait(30)
    text = urllib3.request("GET", f"http://{LOOPBACK}:{output.port}/metrics").data.decode()
    with pytest.raises(InputError, match="Choose another address"):
        Prometheus(LOOPBACK, output.port, "roof")
    stuck.released.set()
    others.close()
    output.close()
    values = {
        " ".join(
            [sample.name.removeprefix("dronewatch_"), *sorted(set(sample.labels.values()) - {"roof"})]
        ): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    expected = {
        "alerts_total frsky": 2,
        "alerts_total dji_video": 0,
        "open_alerts frsky": 1,
        "bursts_total wifi": 1,
        "deaf": 1,
        "problem stalled": 1,
        "problem clipping": 0,
        "shed_samples_total": 7,
        "output_backlog stuck": 4,
    }
    assert {name: values[name] for name in expected} == expected


def test_the_log_rotates_and_loses_no_line(tmp_path):
    path = tmp_path / "events.jsonl"
    for number in range(12):
        deliver(LogDestination(EventLog(path, max_bytes=1500)), [alert(number=number), BURST, SUMMARY])
    files = sorted(tmp_path.iterdir(), reverse=True)
    lines = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    assert len(files) > 2
    assert all(file.stat().st_size <= 1500 for file in files)
    assert [line["id"] for line in lines if line["type"] != "summary"] == list(range(12))
    assert all({"time", "sensor", "logged_at", "version"} <= set(line) for line in lines)


def test_rotation_overwrites_no_other_file(tmp_path):
    (tmp_path / "log.9").write_text("notes")
    with pytest.raises(InputError, match=r"log\.9 exists"):
        EventLog(tmp_path / "log", max_bytes=1000)


def test_the_log_catches_up_when_it_can_be_written_again(tmp_path):
    folder = tmp_path / "logs"
    folder.mkdir()
    output = Dispatcher(SENSOR, [LogDestination(EventLog(folder / "log"))], bursts=True)
    away = folder.rename(tmp_path / "away")
    output.write([alert(), BURST])
    wait_for(lambda: output.couriers[0].is_failing)
    away.rename(folder)
    output.write([replace(SUMMARY, complete=False)])
    output.close()
    lines = map(json.loads, (folder / "log").read_text().splitlines())
    assert [line["type"] for line in lines] == ["alert", "burst", "summary"]
