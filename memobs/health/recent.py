"""The latest run of the checks, shared so that a scrape and the overview do not wait for slow ones."""

from __future__ import annotations

import threading
import time
from typing import NamedTuple

from memobs.core import clock, log
from memobs.core.errors import MemobsError
from memobs.files.config_file import Config
from memobs.health import findings
from memobs.health.findings import Report
from memobs.store import Database, open_database

_QUICK = 0.25
"""Seconds. Checks that take less are run for every request."""
_MAX_AGE = 45.0
_REST = 20
"""Slower checks run again after this many times their duration, or after `_MAX_AGE` seconds if sooner."""


class CheckRun(NamedTuple):
    report: Report
    at: int


class RecentChecks:
    """Runs the checks, one thread at a time. The slower they are, the longer a result is reused."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._lock = threading.Lock()
        self._latest: CheckRun | None = None
        self._database_id = ""
        self._began = self._took = 0.0
        self._in_background = False

    def get(self, db: Database) -> CheckRun:
        """Run the checks if they are quick. Otherwise give the latest run, whose time must be shown."""
        latest = self._latest if db.id == self._database_id else None
        if latest and self._took >= _QUICK and (self._in_background or not self._due()):
            return latest
        return self._refresh(db)

    def keep_fresh(self, location: str, stopping: threading.Event) -> None:
        """Run the checks whenever they are due, so that `get` waits for slow ones only at the start."""
        self._in_background, pause, noted = True, 0.0, 0.0
        while not stopping.wait(pause):
            pause = 0.5
            try:
                # Requests keep quick checks from ever being due, but only this thread stores their changes.
                if self._due() or time.monotonic() - noted >= _MAX_AGE:
                    with open_database(location) as db:
                        findings.note_changes(db, *self._refresh(db))
                    noted = time.monotonic()
            except MemobsError as error:
                log.warning("cannot run the checks", error=error, key="checks")
                pause = 5
            except Exception as error:
                log.bug(error, "running the checks")
                pause = 30

    def _due(self) -> bool:
        rest = _MAX_AGE if self._took < _QUICK else min(_MAX_AGE, _REST * self._took)
        return self._latest is None or time.monotonic() - self._began >= rest

    def _refresh(self, db: Database) -> CheckRun:
        before = self._latest
        with self._lock:
            # Slow checks are not run again if another thread ran them while this one waited for the lock.
            if self._latest is None or self._latest is before or self._took < _QUICK:
                began, now = time.monotonic(), clock.now()
                self._latest = CheckRun(findings.current(db, self._config, now, with_examples=False), now)
                self._database_id, self._began, self._took = db.id, began, time.monotonic() - began
            return self._latest
