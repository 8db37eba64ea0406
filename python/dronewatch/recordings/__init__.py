# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads and writes recordings of IQ samples."""

from dronewatch.recordings.opening import open_recording, open_recordings
from dronewatch.recordings.recording import Recording

__all__ = ["Recording", "open_recording", "open_recordings"]
