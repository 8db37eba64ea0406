# SPDX-License-Identifier: GPL-3.0-or-later
"""The measurements of `dronewatch bench`: each is a ratio of things timed side by side."""
