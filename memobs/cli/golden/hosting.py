"""Running the user's target inside the command's own process."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from memobs.capture import outlet
from memobs.golden import isolation
from memobs.golden.targets import Target, load_target

_STDOUT, _STDERR = 1, 2


@contextmanager
def hosted(spec: str | None, listing: str | None) -> Iterator[Target]:
    """The target, with nothing that it does recorded, and whatever it prints kept out of the report."""
    isolation.stop_recording()
    sys.stdout.flush()
    report = os.dup(_STDOUT)
    os.dup2(_STDERR, _STDOUT)
    try:
        with redirect_stdout(sys.stderr), outlet.diverted():
            target = load_target(spec, listing)
            isolation.stop_children_recording()
            yield target
    finally:
        sys.stdout.flush()
        os.dup2(report, _STDOUT)
        os.close(report)


def abandon_threads(status: int) -> None:
    """Exit now if a thread of the target's is still busy: Python would wait for it without end."""
    busy = [one for one in threading.enumerate() if not one.daemon and one is not threading.current_thread()]
    if busy:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
