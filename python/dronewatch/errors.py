# SPDX-License-Identifier: GPL-3.0-or-later
"""The one exception that means "the user can fix this"."""


class InputError(ValueError):
    """Bad input or usage. The message names the cause and the fix; the command exits with status 2."""
