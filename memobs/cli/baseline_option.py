"""What ``--baseline`` and ``--update-baseline`` do, for golden runs and task runs."""

from __future__ import annotations

from pathlib import Path
from typing import Generic, TypeVar

from memobs.cli.output import complain
from memobs.core.errors import MemobsError
from memobs.gates.baseline_file import BaselineFile

B = TypeVar("B", bound=BaselineFile)


class BaselineOption(Generic[B]):
    """Reads the baseline, and later writes it. Make it before the run, so that a bad file costs nothing."""

    def __init__(self, kind: type[B], path: Path | None, update: bool) -> None:
        if update and path is None:
            raise MemobsError("--update-baseline needs --baseline FILE, to say where to write it")
        # A file that is to be replaced is read too, so that no other kind of file is overwritten.
        found = kind.read(path) if path and (path.exists() or not update) else None
        self.before = None if update else found
        # The path is made absolute, since importing the user's code may change the directory.
        self._write_to = path.absolute() if path and update else None

    def update(self, after: B, passed: bool) -> None:
        """Write *after*, if that was asked for."""
        if self._write_to and passed:
            after.write(self._write_to)
            complain(f"wrote {self._write_to}; commit it")
        elif self._write_to:
            complain(f"{self._write_to} is not written: the run failed")
