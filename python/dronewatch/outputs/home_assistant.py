# SPDX-License-Identifier: GPL-3.0-or-later
"""The retained messages that make a sensor appear in Home Assistant as a device."""

import json
from typing import Any

from dronewatch import __version__
from dronewatch.outputs.sensor import Sensor


def discovery_messages(sensor: Sensor, base: str) -> dict[str, str]:
    """Payloads by topic, for a sensor whose own topics start with `base`."""

    def reading(topic: str, template: str, **keys: str) -> dict[str, str]:
        return {
            "state_topic": f"{base}/{topic}",
            "value_template": "{{ " + template + " }}",
            "availability_topic": f"{base}/status",
            **keys,
        }

    entities: dict[tuple[str, str], dict[str, Any]] = {
        ("binary_sensor", "drone"): reading(
            "state",
            "'ON' if value_json.drone else 'OFF'",
            device_class="occupancy",
            icon="mdi:quadcopter",
            json_attributes_topic=f"{base}/state",
        ),
        ("binary_sensor", "problem"): reading(
            "state",
            "'ON' if value_json.problems else 'OFF'",
            device_class="problem",
            json_attributes_topic=f"{base}/health",
        ),
        ("binary_sensor", "online"): {
            "state_topic": f"{base}/status",
            "payload_on": "online",
            "payload_off": "offline",
            "device_class": "connectivity",
        },
        ("sensor", "open_alerts"): reading("state", "value_json.alerts", state_class="measurement"),
        ("sensor", "last_alert"): reading("alert", "value_json.label", json_attributes_topic=f"{base}/alert"),
        ("sensor", "noise_floor"): reading(
            "health",
            "value_json.noise_floor_db",
            unit_of_measurement="dB/Hz",
            state_class="measurement",
            entity_category="diagnostic",
        ),
    }
    node = f"dronewatch_{sensor.id}"
    device = {"identifiers": [node], "name": f"Dronewatch {sensor.id}", "sw_version": __version__}
    return {
        f"homeassistant/{component}/{node}/{name}/config": json.dumps(
            {"name": name.replace("_", " ").capitalize(), "unique_id": f"{node}_{name}", "device": device}
            | keys
        )
        for (component, name), keys in entities.items()
    }
