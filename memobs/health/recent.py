"""The state of the checks for scrapes, which must stay quick however many systems there are."""

from __future__ import annotations

import threading
import time
from typing import NamedTuple

from memobs import clock
from memobs.config_file import Config
from memobs.health import findings
from memobs.health.findings import Report
from memobs.store import Database

_QUICK = 0.25
"""Seconds. Checks that take less are run for every scrape."""
_MAX_AGE = 45.0
_REST = 20
"""Slower ones run again after this many times as long as they took, or else after `_MAX_AGE`."""


class CheckRun(NamedTuple):
    report: Report
    at: int


class RecentChecks:
    """Runs the checks, one thread at a time, and keeps the result for as long as its cost warrants."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._lock = threading.Lock()
        self._latest: CheckRun | None = None
        self._database_id = ""
        self._began = self._took = 0.0
        self.refreshed_elsewhere = False
        """Set by whoever calls `refresh` when it is `due`. `get` then never waits for slow checks."""

    def get(self, db: Database) -> CheckRun:
        latest = self._latest if db.id == self._database_id else None
        if latest and self._took >= _QUICK and (self.refreshed_elsewhere or not self.due()):
            return latest
        return self.refresh(db)

    def due(self) -> bool:
        rest = _MAX_AGE if self._took < _QUICK else min(_MAX_AGE, _REST * self._took)
        return self._latest is None or time.monotonic() - self._began >= rest

    def refresh(self, db: Database) -> CheckRun:
        before = self._latest
        with self._lock:
            # Unless another thread has just done it, while this one waited.
            if self._latest is None or self._latest is before or self._took < _QUICK:
                began, now = time.monotonic(), clock.now()
                self._latest = CheckRun(findings.current(db, self._config, now, with_examples=False), now)
                self._database_id, self._began, self._took = db.id, began, time.monotonic() - began
            return self._latest
