"""Keeping a background listing out of a store that is not safe to use from two threads."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from memobs.integrations.loops import after_fork

_YIELD = 0.001
"""Seconds for a call that was kept waiting to get in, before the listing takes its next step."""


class Gate:
    """The application's calls overlap each other as they would without memobs, and never one of memobs's."""

    def __init__(self) -> None:
        self.forked()
        after_fork(self)

    def forked(self) -> None:
        self._changed = threading.Condition()
        self._calls: set[object] = set()
        self._closed = False

    @contextmanager
    def passing(self) -> Iterator[None]:
        call = object()
        try:
            with self._changed:
                self._changed.wait_for(lambda: not self._closed)
                self._calls.add(call)
            yield
        finally:
            with self._changed:
                self._calls.discard(call)
                self._changed.notify_all()

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Wait for a pause between the application's calls. Its next one waits in turn, so be brief."""
        with self._changed:
            self._changed.wait_for(lambda: not self._closed and not self._calls)
            self._closed = True
        try:
            yield
        finally:
            with self._changed:
                self._closed = False
                self._changed.notify_all()
            time.sleep(_YIELD)
