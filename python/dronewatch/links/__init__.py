# SPDX-License-Identifier: GPL-3.0-or-later
"""Link families as data, and the checks and decoders that confirm them."""
