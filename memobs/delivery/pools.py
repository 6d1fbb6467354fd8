"""Storing the events of a ``multiprocessing.Pool`` worker before the pool kills it.

``with Pool()`` ends by sending its workers SIGTERM, so they run no exit handler. A worker that is
waiting for a task handles that signal: it stores its events, and then dies of it. During a task it has
no such handler, because a worker stuck in C code could then never be killed.
"""

from __future__ import annotations

import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_STORE_EVERY = 0.25
"""Seconds. A worker that is killed during a task loses at most this much of the tasks before it."""
_NO_MORE_TASKS = b"N."
"""How the pickle of None ends. A task is a tuple."""


def before_termination(store: Callable[[], None]) -> None:
    """In a worker of ``multiprocessing.Pool``, call *store* before it is killed. Elsewhere, do nothing."""
    # These attributes are private. If they move, workers lose what is buffered when they are killed.
    with suppress(AttributeError, IndexError, KeyError):
        process = sys.modules["multiprocessing.process"].current_process()
        if process._target is sys.modules["multiprocessing.pool"].worker:
            _PoolWorker(process._args[0], process._args[1], store)


class _PoolWorker:
    def __init__(self, tasks: Any, results: Any, store: Callable[[], None]) -> None:
        self._store, self._stored_at = store, -_STORE_EVERY
        self._lock, self._receive, self._send = (
            tasks._rlock,
            tasks._reader.recv_bytes,
            results._writer.send_bytes,
        )
        self._own_handler: Any = None
        tasks._rlock, tasks._reader.recv_bytes, results._writer.send_bytes = self, self.receive, self.send

    def send(self, *result: Any) -> None:
        # Windows kills with no signal, and a handler that was installed from C cannot be put back.
        catchable = sys.platform != "win32" and signal.getsignal(signal.SIGTERM) is not None
        if not catchable or time.monotonic() - self._stored_at >= _STORE_EVERY:
            self._store()
            self._stored_at = time.monotonic()
        if catchable and self._own_handler is None:
            self._own_handler = signal.signal(signal.SIGTERM, self._terminated)
        self._send(*result)

    def receive(self) -> bytes:
        task: bytes = self._receive()
        if not task.endswith(_NO_MORE_TASKS):
            self._restore_handler()  # The pool takes the lock that is held here before it kills anyone.
        return task

    def __enter__(self) -> None:
        # With no timeout, a signal that came just before the wait began would never be handled.
        while not self._lock.acquire(timeout=0.2):
            pass

    def __exit__(self, *exception: object) -> None:
        self._lock.release()

    def _terminated(self, number: int, frame: object) -> None:
        try:
            self._store()
        finally:
            self._restore_handler()
            signal.raise_signal(number)

    def _restore_handler(self) -> None:
        if self._own_handler is not None:
            signal.signal(signal.SIGTERM, self._own_handler)
            self._own_handler = None
