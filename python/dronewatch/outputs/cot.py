# SPDX-License-Identifier: GPL-3.0-or-later
"""Markers for a TAK map, as Cursor on Target events."""

import math
import socket
import ssl
import time
import warnings
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from dronewatch.events import Alert
from dronewatch.outputs.delivery import TIMEOUT_S
from dronewatch.outputs.dispatch import Lane, Notice, NoticeDestination
from dronewatch.outputs.endpoint import Endpoint
from dronewatch.outputs.sensor import Sensor, utc_text
from dronewatch.outputs.wording import advice, headline, identity_text, printable
from dronewatch.reports import Summary

with warnings.catch_warnings(action="ignore"):  # of the extras for certificate enrolment
    import pytak

REFRESH_S = 30.0
STALE_S, ENDED_STALE_S = 90, 10
DRONE, PILOT, RADIO_ONLY, SENSOR = "a-u-A-M-H-Q", "a-u-G", "b-m-p-s-s", "a-f-G-E-S"


class CursorOnTarget(NoticeDestination):
    """An alert is drawn where it says that it is, else as a circle around the sensor, else not at all."""

    kind = "cot"

    def __init__(self, endpoint: Endpoint, sensor: Sensor, tls: ssl.SSLContext | None = None) -> None:
        self.name = f"The TAK endpoint {endpoint}"
        self._endpoint, self._sensor, self._tls = endpoint, sensor, tls
        self._socket: socket.socket | None = None
        self._latest: Notice | None = None
        self._refreshed_s = -math.inf

    def wants(self, notice: Notice) -> bool:
        return notice.lane in (Lane.NEWS, Lane.UPDATE)

    def send(self, items: Sequence[Notice]) -> None:
        (notice,) = items
        self.tend()
        if isinstance(notice.event, Alert):
            self._transmit(self._alert_markers(notice.event, notice.time))
        else:
            self._transmit(self._sensor_markers(notice))
        self._latest = notice

    def tend(self) -> bool:
        """A steady emitter raises no events, and its marker would go stale."""
        markers = []
        if time.monotonic() - self._refreshed_s >= REFRESH_S:
            markers = self._sensor_markers(self._latest)
            for alert in self._latest.open_alerts if self._latest else ():
                markers += self._alert_markers(alert)
            self._refreshed_s = time.monotonic()
        self._transmit(markers)
        return True

    def reset(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket, self._refreshed_s = None, -math.inf

    def _transmit(self, markers: list[bytes]) -> None:
        if self._endpoint.scheme == "udp":
            for marker in markers:
                self._send_datagram(marker)
            return
        if self._socket is None:
            self._socket = socket.create_connection((self._endpoint.host, self._endpoint.port), TIMEOUT_S)
            if self._tls:
                self._socket = self._tls.wrap_socket(self._socket, server_hostname=self._endpoint.host)
        # A server sends its whole map back. Only reading shows that it has hung up: a write would be lost.
        self._socket.setblocking(False)
        with suppress(BlockingIOError, ssl.SSLWantReadError):
            while self._socket.recv(1 << 16):
                pass
            raise ConnectionError("it closed the connection")
        self._socket.settimeout(TIMEOUT_S)
        for marker in markers:
            self._socket.sendall(marker)

    def _send_datagram(self, marker: bytes) -> None:
        family, kind, _, _, address = socket.getaddrinfo(
            self._endpoint.host, self._endpoint.port, type=socket.SOCK_DGRAM
        )[0]
        with socket.socket(family, kind) as sender:
            sender.sendto(marker, address)

    def _alert_markers(self, alert: Alert, moment: datetime | None = None) -> list[bytes]:
        sensor, identity = self._sensor, alert.identity
        uid = f"dronewatch.{sensor.id}.{sensor.run}.{alert.id}"
        name = str(identity.get("serial", alert.label))
        remarks = [f"{sensor.id}: {headline(alert)}", alert.evidence, identity_text(identity)]
        shared = (remarks, moment, ENDED_STALE_S if alert.state == "end" else STALE_S)
        markers = []
        if "latitude" in identity:
            place = {
                "lat": identity["latitude"],
                "lon": identity["longitude"],
                "hae": identity.get("altitude_m"),
            }
            markers.append(_marker(uid, DRONE, name, place, *shared))
        elif sensor.position:
            place = {"lat": sensor.position[0], "lon": sensor.position[1], "ce": sensor.radius_m}
            markers.append(_marker(uid, RADIO_ONLY, f"{name} near {sensor.id}", place, *shared))
        if "pilot_latitude" in identity:
            place = {"lat": identity["pilot_latitude"], "lon": identity["pilot_longitude"]}
            markers.append(_marker(f"{uid}.pilot", PILOT, f"pilot of {name}", place, *shared))
        return markers

    def _sensor_markers(self, notice: Notice | None) -> list[bytes]:
        sensor = self._sensor
        if not sensor.position:
            return []
        problems = notice.problems if notice else ()
        if notice and isinstance(notice.event, Summary):
            problems = ("stopped",)
        name = " ".join([sensor.id, *map(str.upper, problems)])
        place = {"lat": sensor.position[0], "lon": sensor.position[1]}
        remarks = list(map(advice, problems)) or ["listening"]
        return [_marker(f"dronewatch.{sensor.id}", SENSOR, name, place, remarks, None, STALE_S)]


def _marker(
    uid: str,
    kind: str,
    callsign: str,
    place: dict,
    remarks: list[str],
    moment: datetime | None,
    stale_s: int,
) -> bytes:
    detail = pytak.cot_detail(flow_tag=False)
    pytak.add_remarks(detail, map(printable, remarks), ". ")
    event = pytak.cot_event(
        uid=uid,
        cot_type=kind,
        stale=stale_s,
        point=pytak.cot_point(**place, precision=7),
        detail=detail,
        callsign=printable(callsign),
        extra_attrs={"time": utc_text(moment), "start": utc_text(moment)},
    )
    return pytak.serialize_cot(event, trailing_newline=True)
