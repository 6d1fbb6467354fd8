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
    before, outlet.sink = outlet.sink, outlet.discard
    try:
        yield
    finally:
        outlet.sink = before


def stop_recording() -> None:
    """For good, so that a call that timed out and finishes later is not recorded either."""
    outlet.sink = outlet.discard


def stop_children_recording() -> None:
    """Call it once the target is imported: before that, it would also switch off its decorators."""
    os.environ["MEMOBS_DISABLED"] = "1"
