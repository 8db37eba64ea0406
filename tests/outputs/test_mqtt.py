# SPDX-License-Identifier: GPL-3.0-or-later
# ruff: noqa: F811
import json
import re
from datetime import UTC, datetime, timedelta

import jinja2
import pytest
from dronewatch.outputs import delivery
from dronewatch.outputs.dispatch import Dispatcher
from dronewatch.outputs.endpoint import MQTT_PORTS, parse_endpoint, tls_context
from dronewatch.outputs.mqtt import Mqtt
from dronewatch.outputs.sensor import Sensor
from site_kit import LOOPBACK, SENSOR, SUMMARY, alert, broker, health, payloads, wait_for  # noqa: F401

PASSWORD = "p@ss/w0rd%"


def publisher(url, sensor=SENSOR, authority=None, **options):
    endpoint = parse_endpoint(url, MQTT_PORTS)
    return Dispatcher(sensor, [Mqtt(endpoint, sensor, tls=tls_context(endpoint, authority), **options)])


def test_no_alert_is_lost_when_the_broker_is_killed_and_restarted(broker):
    broker.start()
    messages, output = broker.subscribe(), publisher(broker.url)
    output.write([alert(number=1)])
    wait_for(lambda: output.couriers[0].delivered and payloads(messages, "dronewatch/roof/alert"))
    broker.kill()
    for number in range(2, 30):
        output.write([alert(number=number)])
    wait_for(lambda: output.couriers[0].is_failing)
    broker.start()
    output.write([alert(number=30), SUMMARY])
    wait_for(lambda: payloads(messages, "dronewatch/roof/summary"))
    output.close()
    numbers = [each["id"] for each in payloads(messages, "dronewatch/roof/alert")]
    assert list(dict.fromkeys(numbers)) == list(range(1, 31))


def test_sensors_share_a_broker_and_text_from_the_air_names_no_topic(broker):
    broker.start()
    messages = broker.subscribe()
    for name, url in {"roof": broker.url, "gate": f"{broker.url}/site/a"}.items():
        output = publisher(url, Sensor(name), home_assistant=False)
        output.write([alert(serial="#/+\0"), alert("end"), SUMMARY])
        output.close()
    wait_for(lambda: payloads(messages, "site/a/gate/status") == ["online", "offline"])
    bases, leaves = ("dronewatch/roof", "site/a/gate"), ("status", "state", "alert", "summary")
    assert {topic for topic, _ in messages} == {f"{base}/{leaf}" for base in bases for leaf in leaves}
    start, _ = payloads(messages, "site/a/gate/alert")
    assert (start["sensor"], start["identity"], start["version"]) == ("gate", {"serial": "#/+\0"}, 1)
    assert abs(datetime.fromisoformat(start["time"]) - datetime.now(UTC)) < timedelta(minutes=5)
    assert [each["drone"] for each in payloads(messages, "site/a/gate/state")] == [False, True, False, False]


def test_home_assistant_reads_the_drone_and_the_deafness_from_retained_messages(broker):
    broker.start()
    output = publisher(broker.url)
    output.write([alert(), health("unplugged", noise_floor_db=-120.0)])
    wait_for(lambda: output.couriers[0].delivered == 2)
    messages = broker.subscribe()
    wait_for(lambda: len(messages) == 9)
    retained, shown = dict(messages), {}
    for topic in filter(lambda topic: topic.endswith("/config"), retained):
        name = re.fullmatch(r"homeassistant/\w+/dronewatch_roof/(\w+)/config", topic)[1]
        config = json.loads(retained[topic])
        if (value := retained.get(config["state_topic"])) and "value_template" in config:
            value = jinja2.Template(config["value_template"]).render(value_json=json.loads(value))
        shown[name] = value
    assert shown == {
        "drone": "ON",
        "problem": "ON",
        "online": "online",
        "open_alerts": "1",
        "last_alert": None,
        "noise_floor": "-120.0",
    }
    broker.publish("dronewatch/roof/status", "offline")  # as the will of an earlier run does
    wait_for(lambda: payloads(messages, "dronewatch/roof/status") == ["online", "offline", "online"])
    output.close()


def test_tls_with_a_password(broker):
    broker.start(PASSWORD)
    messages, url = broker.subscribe(), f"mqtts://site:p%40ss%2Fw0rd%25@{LOOPBACK}:{broker.tls_port}"
    output = publisher(url, authority=broker.folder / "cert.pem")
    output.write([alert(), SUMMARY])
    output.close()
    assert wait_for(lambda: payloads(messages, "dronewatch/roof/alert"))[0]["label"] == "frsky"


@pytest.mark.parametrize(
    ("password", "is_trusted", "cause"),
    [
        (f"{PASSWORD}!", True, "Check the user and the password"),
        (PASSWORD, False, "certificate verify failed"),
    ],
)
def test_a_refusal_is_explained_without_the_password(
    password, is_trusted, cause, broker, caplog, monkeypatch
):
    monkeypatch.setattr(delivery, "PATIENCE_S", 0.0)
    broker.start(PASSWORD)
    authority = broker.folder / "cert.pem" if is_trusted else None
    output = publisher(f"mqtts://site@{LOOPBACK}:{broker.tls_port}", authority=authority, password=password)
    output.write([alert(), SUMMARY])
    wait_for(lambda: output.couriers[0].is_failing)
    output.close()
    assert cause in caplog.text
    assert "2 not delivered" in caplog.text
    assert PASSWORD not in caplog.text
