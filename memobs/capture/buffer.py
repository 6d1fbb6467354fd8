"""The bounded queue between the application and the writer thread."""

from __future__ import annotations

from collections import deque

from memobs.events import Event, weigh


class Buffer:
    """Takes events from any thread and gives them to one.

    It holds no lock, so a signal handler or a finaliser may record in the middle of a ``put``.
    When it is full the newest event is the one lost.
    """

    def __init__(self, max_events: int, max_bytes: int) -> None:
        self._max_events = max_events
        self._max_bytes = max_bytes
        self._queue: deque[tuple[Event, int]] = deque()
        self._bytes = 0
        self.refused = 0

    def __len__(self) -> int:
        return len(self._queue)

    def put(self, event: Event) -> None:
        # Tested before adding, so that one listing larger than the whole buffer still gets through.
        if len(self._queue) >= self._max_events or self._bytes >= self._max_bytes:
            self.refused += 1
            return
        size = weigh(event)
        self._bytes += size
        self._queue.append((event, size))

    def filling(self, batch: int) -> bool:
        """Whether the writer should start now rather than at its next tick."""
        return len(self._queue) >= min(batch, self._max_events // 2) or self._bytes * 2 >= self._max_bytes

    def take(self, max_events: int, max_bytes: int) -> list[Event]:
        events: list[Event] = []
        taken = 0
        while self._queue and len(events) < max_events and taken < max_bytes:
            event, size = self._queue.popleft()
            events.append(event)
            taken += size
        self._bytes -= taken
        return events
