"""Running a job in a process of its own, so that one that hangs, crashes or leaks cannot harm the server."""

from __future__ import annotations

import atexit
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from memobs.core.errors import MemobsError
from memobs.store import Database


def run_module(
    arguments: Sequence[str],
    db: Database,
    folder: Path | None = None,
    timeout: float | None = None,
    input: str = "",
) -> subprocess.CompletedProcess[str]:
    """Run ``python -m`` with *arguments*, and with *db* as its database. It is killed if the server exits."""
    # The URL may hold a password, which a command line would show to every user of the machine.
    environment = os.environ | {"MEMOBS_DB": db.sqlalchemy_url()}
    command, pipe = [sys.executable, "-m", *arguments], subprocess.PIPE
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdin=pipe, stdout=pipe, stderr=pipe, errors="replace"
    ) as child:
        atexit.register(child.kill)
        try:
            stdout, stderr = child.communicate(input, timeout)
        except subprocess.TimeoutExpired as overdue:
            child.kill()
            raise MemobsError(f"the run was stopped after {overdue.timeout:g} s") from None
        finally:
            atexit.unregister(child.kill)
    return subprocess.CompletedProcess(command, child.returncode, stdout, stderr)


def failure_of_child(done: subprocess.CompletedProcess[str]) -> MemobsError:
    """Word a failure by the last line of the child's standard error."""
    last_line = done.stderr.strip().rpartition("\n")[2].removeprefix("memobs: ")
    return MemobsError(last_line or f"the run ended with status {done.returncode}")
