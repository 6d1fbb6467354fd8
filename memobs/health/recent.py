"""A cache of the checks' state, so that a scrape stays quick however many systems there are."""

from __future__ import annotations

import threading
import time
from typing import NamedTuple

from memobs.core import clock
from memobs.files.config_file import Config
from memobs.health import findings
from memobs.health.findings import Report
from memobs.store import Database

_QUICK = 0.25
"""Seconds. Checks that take less are run for every scrape."""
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
        self.refreshed_elsewhere = False
        """Whether a background thread calls `refresh`. If so, `get` never waits for slow checks."""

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
            # Slow checks are not run again if another thread ran them while this one waited for the lock.
            if self._latest is None or self._latest is before or self._took < _QUICK:
                began, now = time.monotonic(), clock.now()
                self._latest = CheckRun(findings.current(db, self._config, now, with_examples=False), now)
                self._database_id, self._began, self._took = db.id, began, time.monotonic() - began
            return self._latest
