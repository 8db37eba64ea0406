# SPDX-License-Identifier: GPL-3.0-or-later
"""The colours that the picture and the web page share."""

import numpy as np
from numpy.typing import NDArray

LOUD = ("#ff4d5e", "#ffb020", "#ff6ee7", "#fff04d", "#ff8552", "#ffb3c0")  # labels that have alerted
CALM = ("#2fbf9b", "#49a8ff", "#8fce5a", "#a58cf0", "#3fd0e0", "#6f86d6", "#8b949e")  # background labels
GUESS = "#9c7f68"  # a drone's label that no alert backs
_POWER_STOPS = ("070b14", "16294a", "3b6296", "93b4d9", "ffffff")


def power_colours(levels: NDArray[np.floating]) -> NDArray[np.uint8]:
    """RGBA for levels from 0 to 1. A level that is not a number is clear."""
    stops = np.array([list(bytes.fromhex(stop)) for stop in _POWER_STOPS])
    places, known = np.linspace(0, 1, len(stops)), np.nan_to_num(levels)
    channels = [np.interp(known, places, channel) for channel in stops.T]
    return np.stack([*channels, 255 * ~np.isnan(levels)], axis=-1).astype(np.uint8)
