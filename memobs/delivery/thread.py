"""The writer thread, which empties the buffer into a transport."""

from __future__ import annotations

import _thread
import os
import queue
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from types import ModuleType
from typing import TYPE_CHECKING, Any

from memobs.capture import outlet
from memobs.core import clock, forks
from memobs.core.errors import StoreBusyError, StoreError, StoreQueueError
from memobs.core.events import Event
from memobs.core.settings import Settings
from memobs.delivery.buffer import Buffer
from memobs.delivery.transport import Transport, transport_for

if TYPE_CHECKING:
    from memobs.delivery.spans.relay import Relay

_BATCH_EVENTS = 2_500
_BATCH_BYTES = 16 * 2**20
_MAX_BACKOFF = 1.0
"""Seconds between two attempts at a batch, at most."""
_QUIET_WHILE_BUSY = 5.0
"""Seconds for which a locked database is waited for before a warning."""
_LONGEST_QUEUE = 30.0
"""The same, when it is only other memobs processes that hold the lock. An exit waits this long too."""
_LAST_ATTEMPT = 1.0
"""Seconds that `stop` waits for an attempt that is under way."""
_AT_WORK = 0.05
"""Seconds of CPU by which other threads show that the process is busy, and not stuck."""


class WriterThread:
    """Takes batches from its buffer and sends them, trying again until they are stored.

    `put` runs on the application's threads, and takes no lock that it could wait on.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.buffer = Buffer(settings.buffer_events, settings.buffer_bytes, _BATCH_EVENTS)
        self.pid = os.getpid()
        self.progress = 0
        """Rises with each batch stored."""
        self.losses = 0
        self.spans: Relay | None = None
        self._id = os.urandom(6).hex()
        self._wakes: queue.SimpleQueue[None] = _unpatched(queue, "SimpleQueue")()
        self._woken = self._running = self.stopped = False
        self._starting = threading.Lock()
        self._working: threading.Lock = _unpatched(_thread, "allocate_lock")()
        self._rounds_begun = self._rounds_done = self._taken = self._refusals_counted = 0
        self._transport: Transport | None = None
        self._batch: list[Event] = []
        self._lost: Counter[str] = Counter()
        self._waiting_since = clock.now()
        self._failing_since: float | None = None
        self._refused = False
        """Whether a failure since the last batch was anything but a wait behind other memobs processes."""
        self._warned = self._ending = self._announced = False
        """The last is whether the database may have this process down as running."""
        self._announce_at = 0.0

    @property
    def failing(self) -> bool:
        """Whether the database has taken no batch for longer than other writers would explain."""
        limit = _MAX_BACKOFF if self._refused else _QUIET_WHILE_BUSY
        return self._failing_since is not None and time.monotonic() - self._failing_since > limit

    def put(self, event: Event) -> None:
        if self.buffer.put(event) and not self._woken:
            self._woken = True
            self._wakes.put(None)
        if not self._running:
            self.start()

    def start(self) -> None:
        if self._running or self.stopped or not self._starting.acquire(blocking=False):
            return
        try:
            self._running = True
            if "gevent.monkey" in sys.modules:
                _unpatched(_thread, "start_new_thread")(self._run, ())
            else:
                threading.Thread(target=self._run, name="memobs-writer", daemon=True).start()
        except RuntimeError:
            self._running = False  # The interpreter is exiting, or out of threads; `wait` does the work.
        finally:
            self._starting.release()

    def wait(self, timeout: float, while_alive: bool = False) -> bool:
        """Wait until what the buffer holds now is stored. False if *timeout* seconds pass first.

        With *while_alive*, the time starts again whenever the writer is seen to be getting on.
        """
        wanted, progress = self._rounds_begun + 1, self.progress
        progressed = alive = time.monotonic()
        worked = _cpu_of_other_threads()
        self._wakes.put(None)
        while self._rounds_done < wanted:
            self.start()
            if not self._running and not self.stopped and self._round():
                break
            now = time.monotonic()
            if while_alive and self.progress != progress:
                progress, progressed, alive = self.progress, now, now
            elif while_alive and self._only_slow(worked) and now < progressed + _LONGEST_QUEUE - timeout:
                alive, worked = now, _cpu_of_other_threads()
            if now >= alive + timeout or self.stopped:
                return False
            time.sleep(0.002 if self._running else 0.1)
        return True

    def announce_end(self, timeout: float) -> None:
        """Say that nothing was left in the buffer, and wait up to *timeout* seconds for a busy database."""
        self._ending, deadline = True, time.monotonic() + timeout
        while self._announced and time.monotonic() < deadline:
            self.wait(0)
            time.sleep(0.01)

    def stop(self) -> int:
        """End the thread, and give the number of events that it had taken from the buffer and not stored."""
        self.stopped = True
        self._wakes.put(None)
        if self._working.acquire(timeout=_LAST_ATTEMPT):
            if self._transport is not None:
                self._transport.close()
            self._working.release()
        if self.spans is not None:
            self.spans.stop()
        outlet.lost.update(self._lost)
        self._count_refusals(outlet.lost)
        return len(self._batch)

    def _only_slow(self, worked: float) -> bool:
        """Whether a delay is explained by other writers or a busy processor, and not by a hung server."""
        queueing, can_hang = self._failing_since is not None, self._transport and self._transport.can_hang
        return not self._refused and (queueing or not can_hang or _cpu_of_other_threads() > worked + _AT_WORK)

    def _run(self) -> None:
        pause = self.settings.flush_interval
        try:
            with self._working:
                self._announce()
            while not self.stopped:
                with suppress(queue.Empty):
                    self._wakes.get(timeout=min(pause, clock.HEARTBEAT / clock.SECOND))
                if self._round():
                    pause = self.settings.flush_interval
                else:
                    pause = min(_MAX_BACKOFF, time.monotonic() - (self._failing_since or 0) + 0.01)
        finally:
            self._running = False

    def _round(self) -> bool:
        """Store everything that was in the buffer at the start. False if the database would not take it."""
        self._rounds_begun += 1
        number, target, began = self._rounds_begun, self._taken + len(self.buffer), clock.now()
        while True:
            # If the last batch lost events, one more attempt is made, to store their count.
            done = self._taken >= target
            with self._working:
                if self.stopped or not self._attempt():
                    return False
            if done or (self._taken >= target and not outlet.lost):
                break
        with self._working:
            self._rounds_done, self._woken, self._waiting_since = number, False, began
            self._announce()
        return True

    def _announce(self) -> None:
        """Say that this process is running, or has ended, if that is due. No event depends on it."""
        running = not self._ending
        if self.stopped or not (time.monotonic() >= self._announce_at if running else self._announced):
            return
        self._announced = True  # Even an attempt that fails may have got through.
        try:
            self._transport = self._transport or transport_for(self.settings, self._id)
            self._transport.announce(running)
        except Exception as error:  # The next batch meets it too, and reports it.
            # The next round tries again, but an exit waits only for a database that is busy.
            self._announced = running or isinstance(error, StoreBusyError)
        else:
            self._announced, self._announce_at = running, time.monotonic() + clock.HEARTBEAT / clock.SECOND

    def _attempt(self) -> bool:
        # Imported here, to keep the cost off the host's start-up and the caller's thread.
        with forks.held_off():
            from memobs.core import log
            from memobs.delivery.spans.relay import Relay

        try:
            while outlet.notices:
                message, bug = outlet.notices.popleft()
                log.warning(message) if bug is None else log.bug(bug, message)
            if not self._batch and not self._lost:
                self._take_batch()
            if self._batch or self._lost:
                self._transport = self._transport or transport_for(self.settings, self._id)
                sent = self._transport.send(self._batch, self._lost, self._waiting_since)
                outlet.lost.update(sent.lost)
                self.losses += sent.counted
                self._batch, self._lost = [], Counter()
                self.progress += 1
                if self.settings.spans:
                    self.spans = self.spans or Relay()
                    self.spans.offer(sent.records)
        except StoreError as error:
            self._note_failure(error)
            return False
        except Exception as error:
            self._failing_since, self._refused = self._failing_since or time.monotonic(), True
            log.bug(error, "writing")
            return False
        if self._warned:
            log.info("recording again")
        self._failing_since, self._refused, self._warned = None, False, False
        return True

    def _note_failure(self, error: StoreError) -> None:
        from memobs.core import log

        self._failing_since = self._failing_since or time.monotonic()
        self._refused |= not isinstance(error, StoreQueueError)
        quiet_for = _QUIET_WHILE_BUSY if self._refused else _LONGEST_QUEUE
        if not isinstance(error, StoreBusyError) or time.monotonic() - self._failing_since > quiet_for:
            self._warned = True
            waiting, lost = len(self._batch) + len(self.buffer), self.buffer.refused - self._refusals_counted
            log.warning(
                "cannot record, and will keep trying", key="store", error=error, waiting=waiting, lost=lost
            )

    def _take_batch(self) -> None:
        from memobs.core import log

        self._batch = self.buffer.take(_BATCH_EVENTS, _BATCH_BYTES)
        self._taken += len(self._batch)
        self._count_refusals(self._lost)
        while outlet.lost:
            reason, count = outlet.lost.popitem()
            self._lost[reason] += count
        self.losses += self._lost.total()
        if self._lost["buffer_full"]:
            log.warning("the buffer was full", key="buffer", lost=self._lost["buffer_full"])

    def _count_refusals(self, into: Counter[str]) -> None:
        refused = self.buffer.refused
        if refused > self._refusals_counted:
            into["buffer_full"] += refused - self._refusals_counted
            self._refusals_counted = refused


def _cpu_of_other_threads() -> float:
    return time.process_time() - time.thread_time()


def _unpatched(module: ModuleType, name: str) -> Any:
    """``module.name`` as it was before gevent patched it. As a greenlet, the writer would stall requests."""
    monkey = sys.modules.get("gevent.monkey")
    return getattr(module, name) if monkey is None else monkey.get_original(module.__name__, name)
