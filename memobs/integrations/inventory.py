"""Listing what the stores hold, in the background and at a bounded cost."""

from __future__ import annotations

import asyncio
import inspect
import os
import threading
import time
from collections.abc import Callable
from typing import Any
from weakref import WeakSet

from memobs import clock
from memobs.capture import outlet
from memobs.errors import MemobsError
from memobs.events import Inventory, Origin
from memobs.integrations.listing import Listing, read_listing
from memobs.integrations.loops import LoopStoppedError, finish, running_loop

MAX_OWNERS = 1_000
"""The most recent owners that are listed, where a system cannot list everyone at once."""

_DUTY = 0.02
"""The share of time that listing may take, however short the interval and however many stores there are."""
_BURST = 5.0
"""Seconds of listing that are allowed before that share applies."""
_ATTEMPTS = 3


class Watch:
    """One store, which is listed for as long as the application holds it.

    Nothing runs before its first use, or a `flush`: by then memobs is configured, a server that
    preloads the application has forked, and an async store has an event loop.
    """

    def __init__(self, system: str, list_entries: Callable[[str | None], Any]) -> None:
        self.system = system
        self.list_entries = list_entries
        self.needs_loop = inspect.iscoroutinefunction(list_entries)
        self.loop: asyncio.AbstractEventLoop | None = None
        self.by_owner = False
        self.owners: dict[str, None] = {}
        self.db: str | None = None
        """The database that the store reports to. None until it is in use."""
        if outlet.diversion.get() is None and not self.needs_loop:
            _census(system).expect(self)

    def used(self, owner: str | None = None) -> None:
        if outlet.diversion.get() is not None:
            return  # A scenario's throwaway store must not replace the live entries.
        if self.needs_loop:
            self.loop = running_loop() or self.loop
        newcomer = owner is not None and self.owners.pop(owner, True)
        if owner is not None:
            self.owners[owner] = None
            if len(self.owners) > MAX_OWNERS:
                self.owners.pop(next(iter(self.owners.copy())), None)
        if self.db is None or (newcomer and self.by_owner):
            _census(self.system).list_soon(self)

    def changed(self) -> None:
        """List again soon, because entries came or went unseen."""
        if outlet.diversion.get() is None:
            _census(self.system).list_soon(self)


class _Chore(threading.Event):
    """A listing that `flush` waits for, and starts if nothing else has."""

    def __init__(self, census: _Census) -> None:
        super().__init__()
        self._census = census
        outlet.chores.add(self)

    def wait(self, timeout: float | None = None) -> bool:
        self._census.start_expected()
        loop = running_loop()
        if loop is not None and any(watch.loop is loop for watch in self._census.in_use()):
            return True  # The listing needs the very loop that is waiting for it.
        return super().wait(timeout)

    def done(self) -> None:
        outlet.chores.discard(self)
        self.set()


class _Census:
    """Lists the stores that share a system's name, together: alone, each would remove the others' entries."""

    def __init__(self, system: str) -> None:
        self._system = system
        self._lock = threading.RLock()
        self._watches: WeakSet[Watch] = WeakSet()
        self._expected: WeakSet[Watch] = WeakSet()
        self._asked = threading.Event()
        self._chore: _Chore | None = None
        self._thread: threading.Thread | None = None
        self._rested_at = 0.0

    def expect(self, watch: Watch) -> None:
        with self._lock:
            self._expected.add(watch)
            self._chore = self._chore or _Chore(self)

    def start_expected(self) -> None:
        with self._lock:
            if self._expected:
                self.list_soon(*self._expected)
            elif not self._asked.is_set():
                self._excuse_chore()

    def list_soon(self, *watches: Watch) -> None:
        db, interval = _settings()
        with self._lock:
            # Stores not yet used count too, or their entries would be removed by this listing.
            for watch in (*watches, *self._expected):
                watch.db = db
                self._watches.add(watch)
            self._expected.clear()
            if not interval or self._rest() > 0:
                self._excuse_chore()
            else:
                self._chore = self._chore or _Chore(self)
            if interval:
                self._asked.set()
                self._start()

    def in_use(self) -> list[Watch]:
        with self._lock:
            return [watch for watch in self._watches if watch.db is not None]

    def forked(self) -> None:
        for watch in self._watches:
            watch.db = None

    def _start(self) -> None:
        if self._thread is None:
            thread = threading.Thread(target=self._run, name="memobs-inventory", daemon=True)
            try:
                thread.start()
                self._thread = thread
            except RuntimeError:
                self._excuse_chore()  # The interpreter is exiting, or out of threads.

    def _excuse_chore(self) -> None:
        if self._chore is not None:
            self._chore.done()
        self._chore = None

    def _rest(self) -> float:
        return max(0.0, self._rested_at - _BURST / _DUTY - time.monotonic())

    def _run(self) -> None:
        while True:
            time.sleep(self._rest())
            db, interval = _settings()
            with self._lock:
                for watch in self._watches:
                    if watch.db != db:
                        watch.db = None  # memobs has moved to another database since it was last used.
                if not (interval and self.in_use()):
                    self._thread = None
                    self._asked.clear()
                    self._excuse_chore()
                    return
                self._asked.clear()
                chore, self._chore = self._chore, None
            started = time.monotonic()
            try:
                self._list_all(db)
            except Exception as error:
                outlet.swallow(error, "taking an inventory")
            self._rested_at = max(self._rested_at, started) + (time.monotonic() - started) / _DUTY
            if chore is not None:
                chore.done()
            self._asked.wait(min(interval, threading.TIMEOUT_MAX))

    def _list_all(self, db: str) -> None:
        watches = self.in_use()
        if not any(watch.by_owner for watch in watches):
            self._list(watches, None, db)
        if any(watch.by_owner for watch in watches):
            for owner in {owner for watch in watches for owner in watch.owners.copy()}:
                self._list(watches, owner, db)

    def _list(self, watches: list[Watch], owner: str | None, db: str) -> None:
        origin = Origin(clock.now(), self._system, owner)
        listings = [listing for watch in watches if (listing := _listing(watch, owner)) is not None]
        if listings and _settings()[0] == db:
            entries = {(hit.owner, hit.id or hit.text): hit for each in listings for hit in each.entries}
            complete = len(listings) == len(watches) and all(listing.complete for listing in listings)
            outlet.emit(Inventory(origin, tuple(entries.values()), complete))


def _listing(watch: Watch, owner: str | None) -> Listing | None:
    problem = None
    # An embedded store can trip over a write that runs beside the listing, so it is tried again.
    for attempt in range(_ATTEMPTS):
        time.sleep(0.05 * attempt)
        try:
            with outlet.diverted():
                return read_listing(finish(watch.list_entries(owner), watch.loop))
        except LoopStoppedError:
            watch.db = None
            return None
        except Exception as error:
            if owner is None and isinstance(error, NotImplementedError):
                watch.by_owner = True
                return None
            problem = type(error).__name__
    outlet.warn_once(f"listing the entries of {watch.system} raised {problem}; they are counted from writes")
    return None


def _settings() -> tuple[str, float]:
    try:
        settings = outlet.current_settings()
    except MemobsError:
        return "", 0  # The writer says what is wrong with them.
    return settings.db, settings.inventory_interval


_censuses: dict[str, _Census] = {}


def _census(system: str) -> _Census:
    return _censuses.get(system) or _censuses.setdefault(system, _Census(system))


def _in_child() -> None:
    # No thread survives a fork, and a lock may have been held. Each store starts again when it is used.
    for census in _censuses.values():
        census.forked()
    _censuses.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)
