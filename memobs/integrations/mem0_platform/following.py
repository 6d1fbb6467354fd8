"""Following queued writes to their results, on a thread of memobs's own."""

from __future__ import annotations

import heapq
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

from memobs.capture import outlet
from memobs.core import forks
from memobs.core.events import Decision
from memobs.integrations.hooks.decisions import UNKNOWN
from memobs.integrations.hooks.diffing import PendingWrite, report
from memobs.integrations.hooks.inventory import TrackedStore
from memobs.integrations.hooks.observing import DeducedWrite
from memobs.integrations.hooks.sync_async import StoppedError, run_on_loop
from memobs.integrations.mem0_platform.api import Api, decisions_in

FIRST_PAUSE, LONGEST_PAUSE = 2.0, 60.0
GIVE_UP_AFTER = 900.0
MAX_WAITING = 2_000
"""A write that comes while this many wait, or that waits `GIVE_UP_AFTER` seconds, is recorded as unknown."""


@dataclass(order=True)
class _Queued:
    due: float
    pause: float
    since: float
    event_id: str
    pending: PendingWrite = field(compare=False)


class Follower:
    def __init__(self, api: Api, tracked: TrackedStore) -> None:
        self._api, self._tracked = api, tracked
        self.forked()
        forks.renew_in_child(self)

    def forked(self) -> None:
        self._changed = threading.Condition()
        self._waiting: list[_Queued] = []
        self._running = False

    def follow(self, write: DeducedWrite, event_id: str) -> None:
        now, pending = time.monotonic(), PendingWrite(write, write.origin.owner)
        with self._changed:
            if len(self._waiting) >= MAX_WAITING:
                outlet.warn_once(
                    f"{self._tracked.system} queues writes faster than memobs may ask for results"
                )
                report(pending, [UNKNOWN])
                return
            heapq.heappush(self._waiting, _Queued(now + FIRST_PAUSE, FIRST_PAUSE, now, event_id, pending))
            self._changed.notify()
            if not self._running:
                with suppress(RuntimeError):  # The interpreter is exiting, or out of threads.
                    threading.Thread(target=self._run, name="memobs-following", daemon=True).start()
                    self._running = True

    def _run(self) -> None:
        while queued := self._next():
            try:
                if (decisions := self._result(queued)) is not None:
                    report(queued.pending, self._labelled(decisions, queued.pending))
                    continue
            except Exception as error:
                outlet.swallow(error, "following a queued write")
                continue
            queued.pause = min(2 * queued.pause, LONGEST_PAUSE)
            queued.due = time.monotonic() + queued.pause
            with self._changed:
                heapq.heappush(self._waiting, queued)

    def _next(self) -> _Queued | None:
        with self._changed:
            while self._waiting and (early := self._waiting[0].due - time.monotonic()) > 0:
                self._changed.wait(early)
            self._running = bool(self._waiting)
            return heapq.heappop(self._waiting) if self._waiting else None

    def _result(self, queued: _Queued) -> list[Decision] | None:
        if time.monotonic() - queued.since > GIVE_UP_AFTER:
            return [UNKNOWN]
        try:
            return decisions_in(run_on_loop(self._api.event(queued.event_id), self._tracked.loop))
        except StoppedError:
            return None  # The client's event loop has ended. A later call may bring another.
        except Exception as error:
            outlet.warn_once(
                f"asking {self._tracked.system} about a queued write raised {type(error).__name__}"
            )
            return None

    def _labelled(self, decisions: list[Decision], pending: PendingWrite) -> list[Decision]:
        if UNKNOWN in decisions:
            self._tracked.list_again()
        site = pending.write.site
        return [
            each._replace(scope=each.scope or site.scope, kind=each.kind or site.kind) for each in decisions
        ]
