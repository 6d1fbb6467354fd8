"""Keeping evaluation traffic out of the live curves, whichever thread makes it.

`outlet.diverted` follows a context, and a target's own thread pool does not inherit one. So the whole
process stops recording, which is why sets are run by commands and tests, never inside an application.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from memobs.capture import outlet


@contextmanager
def not_recording() -> Iterator[None]:
    """Blocks may overlap, on any threads. Recording starts again when the last one ends."""
    outlet.set_paused(True)
    try:
        yield
    finally:
        outlet.set_paused(False)


def stop_recording() -> None:
    """Stop for good, so that a call that timed out and finishes later is not recorded either."""
    outlet.set_paused(True)


def stop_children_recording() -> None:
    """Switch memobs off in child processes. Import the target first, or its decorators will be off too."""
    os.environ["MEMOBS_DISABLED"] = "1"
