# SPDX-License-Identifier: GPL-3.0-or-later
"""What a Wi-Fi frame with a valid checksum tells of a drone."""

from dronewatch.events import Finding, Identity
from dronewatch.links.fields import air_text, text_field
from dronewatch.links.wifi import frames, remote_id
from dronewatch.links.wifi.vendors import Vendors

_PREFIX_CONFIDENCE, _SSID_CONFIDENCE, _BOTH_CONFIDENCE = 0.6, 0.9, 0.98
_PARROT_ELEMENT, _PARROT_SERIAL = bytes.fromhex("9003b709"), slice(5, 23)  # as seen in an Anafi's beacons


def identify(frame: frames.Frame, vendors: Vendors) -> Finding | None:
    """None for a device that matches no drone."""
    address = next(filter(vendors.maker, frame.addresses), frame.addresses[0])
    maker = vendors.maker(address)
    ssid = air_text(next(frame.contents(frames.SSID_ELEMENT), b""))
    product = vendors.product(ssid, maker)
    known = {
        "ssid": ssid,
        "vendor": product.vendor if product else maker,
        "model": product.model if product else "",
    }
    identity: Identity = {
        "address": address.hex(":"),
        **{key: value for key, value in known.items() if value},
    }

    has_remote_id = False
    own_serial: Identity = {}
    for content in frame.contents(frames.VENDOR_ELEMENT):
        if (broadcast := remote_id.parse_element(content)) is not None:
            identity |= broadcast
            has_remote_id = True
        elif content.startswith(_PARROT_ELEMENT):
            own_serial = text_field("serial", content[_PARROT_SERIAL])
    # Parrot's own form of the serial is in every beacon, and Remote ID's only in some.
    if own_serial and "serial" in identity:
        identity["remote_id_serial"] = identity["serial"]
    identity |= own_serial

    subject = f"a Wi-Fi {frame.name}"
    if has_remote_id:
        return Finding("remote_id", 1.0, f"Remote ID in {subject} with a valid checksum", identity)
    if product and product.vendor == maker:
        evidence = f"{subject} with a drone's network name and its maker's address prefix"
        return Finding("wifi_drone", _BOTH_CONFIDENCE, evidence, identity)
    if product:
        return Finding("wifi_drone", _SSID_CONFIDENCE, f"{subject} with a drone's network name", identity)
    if maker:
        evidence = f"{subject} with an address prefix of {maker}, which also makes other devices"
        return Finding("wifi_drone", _PREFIX_CONFIDENCE, evidence, identity)
    return None
