# SPDX-License-Identifier: GPL-3.0-or-later
"""802.11 frames, and what they tell about drones."""
