# SPDX-License-Identifier: GPL-3.0-or-later
"""Serves the sensor's counts and health for Prometheus to scrape."""

import math
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from dronewatch import __version__
from dronewatch.errors import InputError
from dronewatch.events import Alert, Detection, Progress
from dronewatch.labels import DECODED_LINKS, DRONE_WAVEFORMS, UNKNOWN_LINK
from dronewatch.outputs.delivery import Courier
from dronewatch.outputs.output import Output
from dronewatch.outputs.wording import ADVICE, DEAFENING
from dronewatch.reports import INITIAL_HEALTH, Event, Health

_HEALTH_METRICS = {  # by the field of Health
    "noise_floor_db": ("noise_floor_db", "Noise floor, in dB per hertz below full scale"),
    "band_coverage": ("band_coverage_ratio", "Share of the watched bands that is heard at one moment"),
    "time_coverage": ("time_coverage_ratio", "Share of the last seconds that was examined"),
    "clipped": ("clipped_samples_total", "Samples at the converter's limit"),
    "non_finite": ("non_finite_samples_total", "Samples that were not numbers"),
    "lost": ("lost_samples_total", "Samples missing from the stream"),
    "shed": ("shed_samples_total", "Samples thrown away because the computer was behind"),
    "overflows": ("overflows_total", "Overflows of the radio"),
    "reopened": ("radio_reopenings_total", "Times that the radio was opened again"),
}
_COURIER_METRICS = {
    "waiting": ("output_backlog", "Messages that wait for an output"),
    "is_failing": ("output_failing", "1 while an output fails"),
    "delivered": ("output_delivered_total", "Messages that an output took"),
    "dropped": ("output_dropped_total", "Messages that an output will never get"),
}


class Prometheus(Output):
    """Listens from now until `close`. Port 0 takes any free port."""

    def __init__(self, host: str, port: int, sensor_id: str, couriers: Sequence[Courier] = ()) -> None:
        self._sensor_id, self._couriers = sensor_id, couriers
        self._lock = threading.Lock()
        # A counter that is born at 1 has no increase, so the first drone would set off no rule.
        self._started = Counter(dict.fromkeys((*DRONE_WAVEFORMS, *DECODED_LINKS, UNKNOWN_LINK), 0))
        self._bursts: Counter[str] = Counter()
        self._open: dict[int, str] = {}
        self._health = INITIAL_HEALTH
        self._signal_s, self._examined_at_s = -math.inf, 0.0
        registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(self)  # type: ignore[arg-type]
        try:
            self._server, _ = start_http_server(port, host, registry)
        except OSError as error:
            raise InputError(
                f"the metrics cannot be served on {host} port {port}: {error.strerror}. "
                "Choose another address with --prometheus."
            ) from error
        self.port = self._server.server_port

    def write(self, events: Sequence[Event]) -> None:
        with self._lock:
            for event in events:
                if isinstance(event, Detection):
                    self._bursts[event.label] += 1
                elif isinstance(event, Progress) and event.time_s > self._signal_s:
                    self._signal_s, self._examined_at_s = event.time_s, time.time()
                elif isinstance(event, Health):
                    self._health = event
                elif isinstance(event, Alert):
                    self._started[event.label] += event.state == "start"
                    self._open[event.id] = event.label
                    if event.state == "end":
                        del self._open[event.id]

    def close(self) -> None:
        def stop() -> None:
            self._server.shutdown()
            self._server.server_close()

        threading.Thread(target=stop, daemon=True).start()  # it takes up to half a second

    def collect(self) -> Iterator[Metric]:
        with self._lock:
            started, bursts, opened = dict(self._started), dict(self._bursts), Counter(self._open.values())
            health = self._health
        metric = self._metric
        yield metric("info", "Always 1", {__version__: 1}, "version")
        yield metric("alerts_total", "Alerts that have started", started, "label")
        yield metric("open_alerts", "Alerts that are open", {name: opened[name] for name in started}, "label")
        yield metric("bursts_total", "Bursts heard", bursts, "label")
        yield metric("deaf", "1 while the sensor hears nothing", {"": bool(DEAFENING & set(health.problems))})
        problems = {name: name in health.problems for name in (*ADVICE, *health.problems)}
        yield metric("problem", "1 while the input has this problem", problems, "problem")
        yield metric(
            "last_examined_timestamp_seconds", "When samples were last examined", {"": self._examined_at_s}
        )
        for field, (name, meaning) in _HEALTH_METRICS.items():
            if (value := getattr(health, field)) is not None:
                yield metric(name, meaning, {"": value})
        for field, (name, meaning) in _COURIER_METRICS.items():
            values = {each.destination.kind: getattr(each, field) for each in self._couriers}
            yield metric(name, meaning, values, "output")

    def _metric(self, name: str, meaning: str, values: dict, label: str | None = None) -> Metric:
        kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
        family = kind(f"dronewatch_{name}", meaning, labels=["sensor", label] if label else ["sensor"])
        for key, value in values.items():
            family.add_metric([self._sensor_id, key], float(value))
        return family
