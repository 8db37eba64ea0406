# SPDX-License-Identifier: GPL-3.0-or-later
"""Alerts, health and state over MQTT, with a last will and Home Assistant's discovery."""

import json
import ssl
import time
from collections.abc import Callable, Sequence
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo, error_string
from paho.mqtt.enums import CallbackAPIVersion

from dronewatch.errors import InputError
from dronewatch.events import Alert
from dronewatch.outputs.delivery import TIMEOUT_S
from dronewatch.outputs.dispatch import Notice, NoticeDestination
from dronewatch.outputs.endpoint import Endpoint
from dronewatch.outputs.home_assistant import discovery_messages
from dronewatch.outputs.json_lines import EVENT_VERSION
from dronewatch.outputs.sensor import Sensor
from dronewatch.reports import Health

KEEPALIVE_S = 20
_AT_LEAST_ONCE = 1


class Mqtt(NoticeDestination):
    """A notice is delivered once the broker has acknowledged it. The URL's path is the topic prefix."""

    kind = "mqtt"

    def __init__(
        self,
        endpoint: Endpoint,
        sensor: Sensor,
        password: str | None = None,
        tls: ssl.SSLContext | None = None,
        home_assistant: bool = True,
    ) -> None:
        prefix = endpoint.target.strip("/") or "dronewatch"
        if set(prefix) & set("+#?") or prefix.startswith("$"):
            raise InputError("the path of the MQTT address is a topic prefix. Take + # ? and $ out of it.")
        self._password = password or endpoint.password or None
        if self._password and not endpoint.user:
            raise InputError("an MQTT password needs a user. Write the address as mqtts://USER@HOST:PORT.")
        self.name = f"The broker {endpoint}"
        self._endpoint, self._sensor, self._tls = endpoint, sensor, tls
        self._base = f"{prefix}/{sensor.id}"
        self._discovery = discovery_messages(sensor, self._base) if home_assistant else {}
        self._state = self._state_text(None)
        self._client: Client | None = None
        self._is_announced = False

    def send(self, items: Sequence[Notice]) -> None:
        (notice,) = items
        self.tend()
        event, self._state = notice.event, self._state_text(notice)
        topic = "alert" if isinstance(event, Alert) else "health" if isinstance(event, Health) else "summary"
        self._confirm(
            self._publish(f"{self._base}/{topic}", notice.json().rstrip(), retain=topic == "health"),
            self._publish(f"{self._base}/state", self._state),
        )

    def tend(self) -> bool:
        if self._client is None:
            self._connect()
        self._turn(0.0)
        if not self._is_announced:
            self._is_announced = True
            own = {f"{self._base}/state": self._state, f"{self._base}/status": "online"}
            self._confirm(*(self._publish(*message) for message in (self._discovery | own).items()))
        return True

    def reset(self) -> None:
        if self._client and (connection := self._client.socket()):
            connection.close()
        self._client, self._is_announced = None, False

    def finish(self) -> None:
        if self._client:
            self._confirm(self._publish(f"{self._base}/status", "offline"))
            self._client.disconnect()

    def _connect(self) -> None:
        answers: list[Any] = []
        client_id = f"dronewatch-{self._sensor.id}-{self._sensor.run}"
        self._client = client = Client(CallbackAPIVersion.VERSION2, client_id, reconnect_on_failure=False)
        client.on_connect = lambda _client, _data, _flags, reason, _properties: answers.append(reason)
        client.on_message = self._on_status
        client.will_set(f"{self._base}/status", "offline", _AT_LEAST_ONCE, retain=True)
        if self._endpoint.user:
            client.username_pw_set(self._endpoint.user, self._password)
        if self._tls:
            client.tls_set_context(self._tls)
        client.connect(self._endpoint.host, self._endpoint.port, KEEPALIVE_S)
        try:
            self._wait(client.is_connected)
        except OSError:
            if answers and answers[0].is_failure:
                raise ConnectionError(f"{answers[0]}. Check the user and the password") from None
            raise
        client.subscribe(f"{self._base}/status")

    def _on_status(self, client: Client, data: object, message: MQTTMessage) -> None:
        # The will of a run that lost its power may be published after the next run has come online.
        if message.payload == b"offline" and not message.retain:
            self._is_announced = False

    def _publish(self, topic: str, payload: str, retain: bool = True) -> MQTTMessageInfo:
        assert self._client
        message = self._client.publish(topic, payload, _AT_LEAST_ONCE, retain)
        if message.rc:
            raise ConnectionError(error_string(message.rc))
        return message

    def _confirm(self, *messages: MQTTMessageInfo) -> None:
        self._wait(lambda: all(message.is_published() for message in messages))

    def _wait(self, is_done: Callable[[], bool]) -> None:
        deadline_s = time.monotonic() + TIMEOUT_S
        while not is_done():
            if time.monotonic() > deadline_s:
                raise TimeoutError("no answer")
            self._turn(0.1)

    def _turn(self, timeout_s: float) -> None:
        assert self._client
        if code := self._client.loop(timeout_s):
            raise ConnectionError(error_string(code))

    def _state_text(self, notice: Notice | None) -> str:
        alerts, problems = (notice.open_alerts, notice.problems) if notice else ((), ())
        state = {
            "drone": any(alert.severity == "high" for alert in alerts),
            "alerts": len(alerts),
            "labels": sorted({alert.label for alert in alerts}),
            "problems": problems,
        }
        stamp = self._sensor.stamp(notice.time if notice else None)
        return json.dumps({"type": "state", **state, **stamp, "version": EVENT_VERSION})
