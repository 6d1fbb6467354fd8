"""The lock that keeps a background listing apart from the application's calls to the same store."""

from __future__ import annotations

import asyncio
import inspect
import threading
import time
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any
from weakref import WeakValueDictionary

from memobs.capture import outlet
from memobs.capture.wrappers import Function
from memobs.core import forks
from memobs.integrations.hooks.sync_async import running_loop, wrap_method

PAUSE_TIMEOUT = 60.0
"""Seconds for which a listing waits for a pause between the application's calls."""

_YIELD = 0.001
"""Seconds that a listing sleeps after releasing the lock, so that a waiting call gets it first."""
_LONG_WAIT = 1.0

_holding: ContextVar[ListingLock | None] = ContextVar("memobs.listing_lock", default=None)
_locks: WeakValueDictionary[int, ListingLock] = WeakValueDictionary()


class NeverIdleError(Exception):
    """The application's calls left no pause for a listing within `PAUSE_TIMEOUT`."""


class ListingLock:
    """A readers-writer lock for a store that is not known to be thread-safe.

    The application's calls share it, so they overlap each other as they would without memobs. A listing
    holds it exclusively.
    """

    def __init__(self) -> None:
        self.forked()
        forks.renew_in_child(self)

    def forked(self) -> None:
        self._changed = threading.Condition()
        self._calls: set[object] = set()
        self._listing = False
        self._loop: asyncio.AbstractEventLoop | None = None

    def wrap(self, method: Function) -> Function:
        """*method*, holding the shared lock while it runs. Coroutines wait without blocking their loop."""
        is_async = inspect.iscoroutinefunction(method)

        async def await_locked(running: Awaitable[Any]) -> Any:
            with self._call() as call:
                while not self._enter(call, 0):
                    await asyncio.sleep(5 * _YIELD)
                return await running

        def locked(*args: Any, **kwargs: Any) -> Any:
            with nullcontext() if is_async else self.shared():
                result = method(*args, **kwargs)
            return await_locked(result) if is_async or inspect.iscoroutine(result) else result

        return wrap_method(method, locked)

    @contextmanager
    def shared(self) -> Iterator[None]:
        """Hold the lock for one of the application's calls, first waiting for any listing to end."""
        with self._call() as call:
            # Waiting for a listing that runs on this thread's own event loop would be a deadlock.
            if not (self._enter(call, 0) or (self._loop is not None and self._loop is running_loop())):
                while not self._enter(call, _LONG_WAIT):
                    outlet.warn_once(
                        "a call waited over a second for memobs to list the store; raise inventory_interval, "
                        "or, if the adapter is thread-safe, give it thread_safe = True"
                    )
            yield

    @contextmanager
    def exclusive(self, loop: asyncio.AbstractEventLoop | None = None) -> Iterator[None]:
        """Hold the lock for a listing, once no call is running. New calls wait for it, so be brief.

        *loop* is the application's event loop, if the listing will run on it.
        """
        with self._changed:
            if not self._changed.wait_for(lambda: not self._listing and not self._calls, PAUSE_TIMEOUT):
                raise NeverIdleError
            self._listing, self._loop = True, loop
        token = _holding.set(self)
        try:
            yield
        finally:
            _holding.reset(token)
            with self._changed:
                self._listing, self._loop = False, None
                self._changed.notify_all()
            time.sleep(_YIELD)

    def _enter(self, call: object, timeout: float) -> bool:
        with self._changed:
            # The listing itself may call through the proxy.
            entered = self._changed.wait_for(lambda: not self._listing or _holding.get() is self, timeout)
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
    """The one lock of *native*, however often it is instrumented.

    Locks are found by ``id``, so keep a reference to *native* for as long as you keep its lock.
    """
    return _locks.setdefault(id(native), ListingLock())
