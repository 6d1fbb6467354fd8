"""Running the user's target inside the command's own process."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import NoReturn

import typer

from memobs.capture import outlet
from memobs.targets import isolation
from memobs.targets.calling import Caller
from memobs.targets.searching import Target, load_target

_STDOUT, _STDERR = 1, 2


@contextmanager
def hosted(spec: str | None = None, listing: str | None = None) -> Iterator[Target]:
    """Load the target. Inside the block nothing is recorded, and what is printed goes to stderr."""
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


def exit_command(passed: bool, caller: Caller | None) -> NoReturn:
    """Exit with status 0 or 1, without waiting for a thread that a timed-out call left running."""
    status = int(not passed)
    busy = [one for one in threading.enumerate() if not one.daemon and one is not threading.current_thread()]
    if busy and caller is not None and caller.timed_out.is_set():
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
    raise typer.Exit(status)
