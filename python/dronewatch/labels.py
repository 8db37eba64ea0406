# SPDX-License-Identifier: GPL-3.0-or-later
"""The labels of the default model and tracker."""

CONTROL_LINKS = ("dji_control", "expresslrs", "frsky", "flysky", "futaba", "spektrum", "crossfire")
DRONE_WAVEFORMS = ("dji_droneid", "dji_video", "analog_video", *CONTROL_LINKS)
DECODED_LINKS = ("wifi_drone", "remote_id")
UNKNOWN_LINK = "unknown_link"
OTHER = "other"
BACKGROUND = ("wifi", "bluetooth", "zigbee", "lora", "lte", "microwave", OTHER)

# Where a user's label has a built-in family's name, the built-in network's belief counts for this much.
BUILT_IN_SHARE = 0.95
