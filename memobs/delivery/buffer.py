"""The bounded queue between the application and the writer thread."""

from __future__ import annotations

from collections import deque
from contextlib import suppress
from math import inf

from memobs.core.events import Event, weigh


class Buffer:
    """Takes events from any thread and gives them to one.

    It holds no lock, so a signal handler or a finaliser may record in the middle of a ``put``.
    When it is full the newest event is the one lost.
    """

    def __init__(self, max_events: int, max_bytes: int, batch: int) -> None:
        self._max_events, self._max_bytes = max_events, max_bytes
        self._many_events, self._many_bytes = min(batch, max_events // 2), max_bytes // 2
        self._events: deque[Event] = deque()
        self._sizes: deque[int] = deque()
        self._bytes = 0
        self.refused = 0

    def __len__(self) -> int:
        return len(self._events)

    def put(self, event: Event) -> bool:
        """Add *event* if there is room. True if the writer should start now, not at its next tick."""
        count = len(self._events)
        # Tested before adding, so that one listing larger than the whole buffer still gets through.
        if count >= self._max_events or self._bytes >= self._max_bytes:
            self.refused += 1
            return True
        size = weigh(event)
        self._bytes += size
        self._sizes.append(size)
        self._events.append(event)
        return count >= self._many_events or self._bytes >= self._many_bytes

    def take(self, max_events: float = inf, max_bytes: float = inf) -> list[Event]:
        events: list[Event] = []
        taken = 0
        with suppress(IndexError):
            while len(events) < max_events and taken < max_bytes:
                events.append(self._events.popleft())
                taken += self._sizes.popleft()
        self._bytes -= taken
        return events
