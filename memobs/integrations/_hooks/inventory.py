"""Listing what the stores hold, in the background and at a bounded cost."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any
from weakref import WeakSet

from memobs import clock, forks, settings
from memobs.capture import outlet
from memobs.errors import MemobsError
from memobs.events import Inventory, Origin
from memobs.integrations._hooks.listing import Listing, read_listing
from memobs.integrations._hooks.listing_lock import ListingLock, NeverIdleError
from memobs.integrations._hooks.sync_async import StoppedError, finish, running_loop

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

    def __init__(
        self,
        system: str,
        list_entries: Callable[[str | None], Any],
        needs_loop: bool = False,
        gate: ListingLock | None = None,
    ) -> None:
        self.gate = gate
        """What the application's calls pass through, unless the store is safe for two callers at once."""
        self.system = system
        self.list_entries = list_entries
        self.needs_loop = needs_loop or inspect.iscoroutinefunction(list_entries)
        self.loop: asyncio.AbstractEventLoop | None = None
        self.by_owner = self.remote = False
        self.owners: dict[str, None] = {}
        self.newcomers: set[str] = set()
        self.db: str | None = None
        """The database that the store reports to. None until it is in use."""
        if outlet.sink_override.get() is None and not self.needs_loop:
            _census(system).expect(self)

    def used(self, owner: str | None = None) -> None:
        self.loop = running_loop() or self.loop
        if outlet.sink_override.get() is not None:
            return  # A scenario's throwaway store must not replace the live entries.
        newcomer = owner is not None and self.owners.pop(owner, True)
        if owner is not None:
            self.owners[owner] = None
            if len(self.owners) > MAX_OWNERS:
                self.owners.pop(next(iter(self.owners.copy())), None)
        if self.db is None:
            _census(self.system).list_soon(self)
        elif owner is not None and newcomer and self.by_owner and len(self.newcomers) < MAX_OWNERS:
            self.newcomers.add(owner)
            _census(self.system).list_soon(self, everyone=False)

    @contextlib.contextmanager
    def in_background(self) -> Iterator[None]:
        """For memobs's own calls to the store. They are not recorded, and overlap no other call."""
        loop = self.loop if self.needs_loop else None
        with self.gate.alone(loop) if self.gate else contextlib.nullcontext(), outlet.diverted():
            yield

    def changed(self) -> None:
        """List again soon, because entries came or went unseen."""
        if outlet.sink_override.get() is None:
            _census(self.system).list_soon(self)


class _Chore(threading.Event):
    """What `flush` waits on. Waiting starts the first listing, if nothing else has."""

    def __init__(self, census: _Census) -> None:
        super().__init__()
        self._census = census

    def wait(self, timeout: float | None = None) -> bool:
        return self._census.wait(timeout)


class _Census:
    """Lists the stores that share a system's name, together: alone, each would remove the others' entries."""

    def __init__(self, system: str) -> None:
        self._system = system
        self._watches: WeakSet[Watch] = WeakSet()
        self._expected: WeakSet[Watch] = WeakSet()
        self._chore = _Chore(self)
        self._rested_at = self._due_at = 0.0
        self.forked()
        forks.renew_in_child(self)

    def forked(self) -> None:
        self._changed = threading.Condition()
        self._running = False
        # Requests for a listing are counted, so that `wait` knows when its own has been served.
        self._asked = self._served = 0
        for watch in self._watches:
            watch.db = None  # It starts again when the child uses it.

    def expect(self, watch: Watch) -> None:
        with self._changed:
            self._expected.add(watch)
        outlet.pending_work.add(self._chore)

    def wait(self, timeout: float | None) -> bool:
        with self._changed:
            if self._expected:
                self.list_soon()
            loop, asked = running_loop(), self._asked
            if loop is not None and any(watch.needs_loop and watch.loop is loop for watch in self._watches):
                return True  # The listing needs the very loop that is waiting for it.
            return self._changed.wait_for(lambda: self._served >= asked or self._rest() > 0, timeout)

    def list_soon(self, *watches: Watch, everyone: bool = True) -> None:
        db, interval = _settings()
        outlet.pending_work.add(self._chore)
        with self._changed:
            for watch in (*watches, *self._expected):
                watch.db = db
                self._watches.add(watch)
            self._expected.clear()
            if interval and (self._running or self._start()):
                self._asked += 1
                self._due_at = 0.0 if everyone else self._due_at
                self._changed.notify_all()

    def _start(self) -> bool:
        with contextlib.suppress(RuntimeError):  # The interpreter is exiting, or out of threads.
            threading.Thread(target=self._run, name="memobs-inventory", daemon=True).start()
            self._running = True
        return self._running

    def _rest(self) -> float:
        return max(0.0, self._rested_at - _BURST / _DUTY - time.monotonic())

    def _in_use(self, db: str) -> list[Watch]:
        with self._changed:
            for watch in self._watches:
                if watch.db != db:
                    watch.db = None  # memobs has moved to another database since it was last used.
            return [watch for watch in self._watches if watch.db is not None]

    def _run(self) -> None:
        while self._take_one():
            with self._changed:
                self._changed.wait_for(lambda: self._asked > self._served, self._due_at - time.monotonic())

    def _take_one(self) -> bool:
        """Take one listing. False when there is no store left to list."""
        time.sleep(self._rest())
        with self._changed:
            (db, interval), asked, started = _settings(), self._asked, time.monotonic()
            watches = self._in_use(db)
            if not (interval and watches):
                self._running, self._served = False, asked
                self._changed.notify_all()
                return False
            if everyone := started >= self._due_at:
                self._due_at = started + min(interval, threading.TIMEOUT_MAX / 2)
        try:
            self._list_all(watches, db, everyone)
        except Exception as error:
            outlet.swallow(error, "taking an inventory")
        with self._changed:
            self._rested_at = max(self._rested_at, started) + (time.monotonic() - started) / _DUTY
            self._served = asked
            self._changed.notify_all()
        return True

    def _list_all(self, watches: list[Watch], db: str, everyone: bool) -> None:
        owners: set[str] = set()
        if everyone and not any(watch.by_owner for watch in watches):
            self._list(watches, None, db)
        if any(watch.by_owner for watch in watches):
            for watch in watches:
                newcomers, watch.newcomers = watch.newcomers, set()
                owners.update(watch.owners.copy() if everyone else newcomers.copy())
        for owner in owners:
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
            with watch.in_background():
                return read_listing(finish(watch.list_entries(owner), watch.loop))
        except StoppedError:
            watch.db = None
            return None
        except NeverIdleError:
            outlet.warn_once(
                f"{watch.system} is in use without a pause, so it is not listed; its entries are counted "
                "from writes. An adapter that is thread-safe can say so with thread_safe = True"
            )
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
        now = settings.current()
    except MemobsError:
        return "", 0  # The writer says what is wrong with them.
    return now.db, now.inventory_interval


_censuses: dict[str, _Census] = {}


def _census(system: str) -> _Census:
    return _censuses.get(system) or _censuses.setdefault(system, _Census(system))
