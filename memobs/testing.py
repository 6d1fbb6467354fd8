"""Asserting on what your code records.

::

    with memobs.testing.capture() as recorded:
        remember("I live in Taipei", user_id="u-1")
        assert [decision.op for decision in recorded.decisions] == ["ADD"]
"""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from memobs.capture import outlet
from memobs.core import log
from memobs.core.settings import current as current_settings
from memobs.delivery import process
from memobs.store import (
    Database,
    StoredDecision,
    StoredEntry,
    StoredOutcome,
    StoredTrace,
    history,
    open_database,
)

__all__ = ["Recorded", "capture"]

T = TypeVar("T")

_READERS = (history.traces, history.decisions, history.outcomes, history.entries)


class Recorded:
    """What has been recorded so far, as it was stored. It stays readable after the block ends."""

    def __init__(self, db: str) -> None:
        self._db = db
        self._kept: dict[object, list[Any]] = {}

    @property
    def traces(self) -> list[StoredTrace]:
        return self._read(history.traces)

    @property
    def decisions(self) -> list[StoredDecision]:
        return self._read(history.decisions)

    @property
    def outcomes(self) -> list[StoredOutcome]:
        return self._read(history.outcomes)

    @property
    def entries(self) -> list[StoredEntry]:
        """The live entries."""
        return [entry for entry in self._read(history.entries) if entry.live]

    def _read(self, reader: Callable[[Database], list[T]]) -> list[T]:
        if reader in self._kept:
            return self._kept[reader]
        process.flush(timeout=60)
        with open_database(self._db, create=True) as db:
            return reader(db)


@contextmanager
def capture(**settings: Any) -> Iterator[Recorded]:
    """Record into a temporary database, from every thread, in place of the real one.

    *settings* are those of `memobs.configure`, on top of what it has been told already. An internal
    error that memobs would keep from the application is raised when the block ends.
    """
    with tempfile.TemporaryDirectory(prefix="memobs-") as folder, log.collecting_bugs() as bugs:
        path = os.path.join(folder, "memobs.db")
        here = {"db": path, "endpoint": "", "events": ""}
        before = process.swap_settings(current_settings()._asdict() | settings | here)
        outlet.forget_warnings()
        recorded = Recorded(path)
        try:
            yield recorded
        finally:
            recorded._kept = {reader: recorded._read(reader) for reader in _READERS}
            process.swap_settings(before)
    if bugs:
        raise AssertionError("memobs had an internal error") from bugs[0]
