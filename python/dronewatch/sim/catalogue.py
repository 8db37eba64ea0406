# SPDX-License-Identifier: GPL-3.0-or-later
"""Every simulated transmitter, by name. `functools.partial` pins a mode or another keyword."""

from collections.abc import Callable, Iterator
from functools import partial

from dronewatch.labels import CONTROL_LINKS, UNKNOWN_LINK
from dronewatch.sim import bluetooth, interference, low_rate, lte, wifi
from dronewatch.sim.analog_video import analog_video
from dronewatch.sim.drone_links import control_link, dji_video
from dronewatch.sim.droneid import dji_droneid
from dronewatch.sim.transmission import Transmission
from dronewatch.sim.unknown_link import unknown_link

Configurable = Callable[..., Iterator[Transmission]]  # a Transmitter that also takes keywords

# Each is named after the label of the alert that it should raise.
DRONES: dict[str, Configurable] = {
    "dji_droneid": dji_droneid,
    "dji_video": dji_video,
    "analog_video": analog_video,
    **{label: partial(control_link, label=label) for label in CONTROL_LINKS},
    "wifi_drone": wifi.wifi_drone,
    "remote_id": wifi.remote_id,
    UNKNOWN_LINK: unknown_link,
}

BACKGROUNDS: dict[str, Configurable] = {
    "wifi": wifi.wifi_network,
    "bluetooth_classic": bluetooth.bluetooth_classic,
    "ble_advertising": bluetooth.ble_advertising,
    "ble_connection": bluetooth.ble_connection,
    "zigbee": low_rate.zigbee,
    "lorawan": low_rate.lorawan,
    "lte_downlink": lte.lte_downlink,
    "lte_uplink": lte.lte_uplink,
    "microwave": interference.microwave_oven,
    "wireless_mouse": low_rate.wireless_mouse,
    "meter": low_rate.meter,
    "carrier": interference.carrier,
    "sweep": interference.sweep,
    "impulsive_noise": interference.impulsive_noise,
    "noise_bursts": interference.noise_bursts,
}

TRANSMITTERS = DRONES | BACKGROUNDS
