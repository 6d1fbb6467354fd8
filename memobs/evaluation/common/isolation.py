"""Keeping evaluation traffic out of the live curves, whichever thread makes it.

`outlet.diverted` follows a context, and a target's own thread pool does not inherit one. So the whole
process stops recording, which is why sets are run by commands and tests, never inside an application.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from memobs.capture import outlet

_lock = threading.Lock()
_users = 0
_real_sink = outlet.sink


@contextmanager
def not_recording() -> Iterator[None]:
    """Blocks may overlap, on any threads. Recording starts again when the last one ends."""
    global _users
    stop_recording()
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                outlet.sink = _real_sink


def stop_recording() -> None:
    """For good, so that a call that timed out and finishes later is not recorded either."""
    global _users, _real_sink
    with _lock:
        if not _users:
            _real_sink, outlet.sink = outlet.sink, outlet.discard
        _users += 1


def stop_children_recording() -> None:
    """Call it once the target is imported: before that, it would also switch off its decorators."""
    os.environ["MEMOBS_DISABLED"] = "1"
