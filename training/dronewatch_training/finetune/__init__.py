# SPDX-License-Identifier: GPL-3.0-or-later
"""`dronewatch train`: teaches the shipped burst model a user's own drones."""
