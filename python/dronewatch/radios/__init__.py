# SPDX-License-Identifier: GPL-3.0-or-later
"""Opens radios, and checks that they do what was asked."""
