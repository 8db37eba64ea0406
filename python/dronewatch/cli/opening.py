# SPDX-License-Identifier: GPL-3.0-or-later
"""Opens the source that the settings describe."""

from dronewatch.cli.settings import Settings
from dronewatch.monitor.sources import Source, open_source


def source_of(settings: Settings, *, paced: bool = False, endless: bool = False) -> Source:
    return open_source(
        settings.source,
        settings.rate,
        settings.center,
        settings.format,
        gain_db=settings.gain,
        antenna=settings.antenna,
        bands=settings.band or (),
        paced=paced,
        endless=endless,
    )
