# SPDX-License-Identifier: GPL-3.0-or-later
"""Builds the outputs that the settings turn on. Each imports its libraries only then."""

import logging
from collections.abc import Callable

from dronewatch.cli.settings import Settings
from dronewatch.errors import InputError
from dronewatch.inference.card import ModelCard
from dronewatch.monitor.sources import Source
from dronewatch.outputs.delivery import Courier
from dronewatch.outputs.dispatch import Dispatcher, LogDestination, NoticeDestination
from dronewatch.outputs.endpoint import tls_context
from dronewatch.outputs.json_lines import EventLog
from dronewatch.outputs.output import Output
from dronewatch.outputs.sensor import Sensor
from dronewatch.stream import Chunk

logger = logging.getLogger(__name__)

Tap = Callable[[Chunk], None]


def site_outputs(
    settings: Settings, sensor: Sensor, source: Source, card: ModelCard, deadline_s: Callable[[], float]
) -> tuple[list[Output], list[Tap]]:
    """The outputs that report to other programs, and the taps that they need."""
    outputs: list[Output] = []
    taps: list[Tap] = []
    couriers: list[Courier] = []
    destinations = _destinations(settings, sensor)
    if settings.clips:
        from dronewatch.outputs.clip_store import ClipStore
        from dronewatch.outputs.clips import Clips

        if card.framer != "burst":
            raise InputError(
                "a clip keeps only a drone's bursts, and this model cannot tell them from other people's "
                "traffic. Drop --clips, or use a model of bursts."
            )
        store = ClipStore(settings.clips, settings.clip_quota, sensor, source.sample_rate_hz)
        clips = Clips(store, len(source.centers_hz), settings.clip_seconds, deadline_s)
        outputs.append(clips)
        taps.append(clips.see)
        couriers.append(clips.courier)
    if destinations:
        outputs.insert(0, dispatcher := Dispatcher(sensor, destinations, settings.bursts, deadline_s))
        couriers += dispatcher.couriers
    if address := settings.prometheus:
        from dronewatch.outputs.prometheus import Prometheus

        outputs.append(Prometheus(address.host, address.port, sensor.id, couriers))
    return outputs, taps


def _destinations(settings: Settings, sensor: Sensor) -> list[NoticeDestination]:
    destinations: list[NoticeDestination] = []
    if settings.mqtt:
        from dronewatch.outputs.mqtt import Mqtt

        tls = tls_context(settings.mqtt, settings.mqtt_ca, settings.mqtt_cert, settings.mqtt_key)
        destinations.append(Mqtt(settings.mqtt, sensor, settings.mqtt_password, tls, settings.home_assistant))
    if settings.cot:
        from dronewatch.outputs.cot import CursorOnTarget

        files = (settings.cot_ca, settings.cot_cert, settings.cot_key)
        tls = tls_context(settings.cot, *files, settings.cot_key_password)
        destinations.append(CursorOnTarget(settings.cot, sensor, tls))
        if not sensor.position:
            logger.warning("Without --position, the map shows only drones that say where they are.")
    if settings.webhook:
        from dronewatch.outputs.webhook import Webhook

        tls = tls_context(settings.webhook, settings.webhook_ca)
        destinations.append(Webhook(settings.webhook, settings.webhook_token, tls))
    if settings.log:
        destinations.append(LogDestination(EventLog(settings.log, max_bytes=settings.log_size)))
    return destinations
