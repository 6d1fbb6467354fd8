"""Keeping a background listing out of a store that is not known to be safe for two callers at once."""

from __future__ import annotations

import asyncio
import functools
import inspect
import threading
import time
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from weakref import WeakValueDictionary

from memobs import forks
from memobs.capture import outlet
from memobs.capture.wrappers import Function
from memobs.integrations._hooks.sync_async import running_loop

PAUSE_TIMEOUT = 60.0
"""Seconds for which a listing waits for a pause between the application's calls."""

_YIELD = 0.001
"""Seconds for a call that was kept waiting to get in, before the listing takes its next step."""
_LONG_WAIT = 1.0

_holding: ContextVar[ListingLock | None] = ContextVar("memobs.gate", default=None)
_gates: WeakValueDictionary[int, ListingLock] = WeakValueDictionary()


class NeverIdleError(Exception):
    """The application's calls overlap without a pause."""


class ListingLock:
    """The application's calls overlap each other as they would without memobs, and never one of memobs's."""

    def __init__(self) -> None:
        self.forked()
        forks.renew_in_child(self)

    def forked(self) -> None:
        self._changed = threading.Condition()
        self._calls: set[object] = set()
        self._closed = False
        self._loop: asyncio.AbstractEventLoop | None = None

    def around(self, method: Function) -> Function:
        """*method*, as one of the application's calls."""

        async def awaited(running: Awaitable[Any]) -> Any:
            with self._call() as call:
                while not self._enter(call, 0):
                    await asyncio.sleep(5 * _YIELD)
                return await running

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            return await awaited(method(*args, **kwargs))

        def plain(*args: Any, **kwargs: Any) -> Any:
            with self.passing():
                result = method(*args, **kwargs)
            return awaited(result) if inspect.iscoroutine(result) else result

        return functools.wraps(method)(coroutine if inspect.iscoroutinefunction(method) else plain)

    @contextmanager
    def passing(self) -> Iterator[None]:
        with self._call() as call:
            # A listing that runs on this thread's event loop could never end while the thread waits for it.
            if not (self._enter(call, 0) or (self._loop is not None and self._loop is running_loop())):
                while not self._enter(call, _LONG_WAIT):
                    outlet.warn_once(
                        "a call waited over a second for memobs to list the store; raise inventory_interval, "
                        "or, if the adapter is thread-safe, give it thread_safe = True"
                    )
            yield

    @contextmanager
    def alone(self, loop: asyncio.AbstractEventLoop | None = None) -> Iterator[None]:
        """Wait for a pause between the application's calls. Its next one waits in turn, so be brief.

        *loop* is the application's, if the work is to run on it.
        """
        with self._changed:
            if not self._changed.wait_for(lambda: not self._closed and not self._calls, PAUSE_TIMEOUT):
                raise NeverIdleError
            self._closed, self._loop = True, loop
        token = _holding.set(self)
        try:
            yield
        finally:
            _holding.reset(token)
            with self._changed:
                self._closed, self._loop = False, None
                self._changed.notify_all()
            time.sleep(_YIELD)

    def _enter(self, call: object, timeout: float) -> bool:
        with self._changed:
            # The listing itself may call through the proxy.
            entered = self._changed.wait_for(lambda: not self._closed or _holding.get() is self, timeout)
            if entered:
                self._calls.add(call)
            return entered

    @contextmanager
    def _call(self) -> Iterator[object]:
        call = object()
        try:
            yield call
        finally:
            with self._changed:
                self._calls.discard(call)
                self._changed.notify_all()


def lock_of(native: object) -> ListingLock:
    """One for each object, however often it is instrumented. Whoever keeps the gate must keep the object."""
    return _gates.setdefault(id(native), ListingLock())
