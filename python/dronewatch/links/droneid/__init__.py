# SPDX-License-Identifier: GPL-3.0-or-later
"""DJI DroneID: the burst in which a DJI drone broadcasts its serial and position."""
