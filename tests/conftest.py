# SPDX-License-Identifier: GPL-3.0-or-later
import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def recordings():
    """The folder of real third-party captures, which are not part of the project."""
    folder = Path(os.environ.get("DRONEWATCH_RECORDINGS", ROOT.parent / "shared" / "recordings"))
    if not folder.is_dir():
        reason = f"no real recordings in {folder}: set DRONEWATCH_RECORDINGS to their folder"
        if os.environ.get("DRONEWATCH_REQUIRE_RECORDINGS"):
            pytest.fail(reason)
        pytest.skip(reason)
    return folder
