"""Telling what writes did from listings before and after them, for systems that do not say."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from memobs import clock, forks
from memobs.capture import calls, outlet
from memobs.events import Decision, Hit, Write
from memobs.integrations._hooks.inventory import Watch
from memobs.integrations._hooks.listing import Listing, read_listing
from memobs.integrations._hooks.observing import UNKNOWN, DeducedWrite, about, lost
from memobs.integrations._hooks.sync_async import StoppedError, finish, resolved

SETTLE_TIMEOUT = 120.0
"""Seconds after which a write that has not settled is recorded as unknown."""
MAX_OVERLAP = 256
"""Writes of one owner that wait for one listing. Beyond it, the oldest is recorded as unknown."""

_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 5.0


def changes(before: Listing, after: Listing) -> list[Decision]:
    """The decisions that turn *before* into *after*. Absence from a partial listing shows nothing."""
    old, new = _keyed(before), _keyed(after)
    decisions = []
    for key, hit in new.items():
        if key not in old:
            if before.complete:
                decisions.append(about(hit, "ADD", evidence="diff"))
        elif hit.text != old[key].text:
            decisions.append(about(hit, "UPDATE", before=old[key].text, evidence="diff"))
    if after.complete:
        decisions += [about(hit, "DELETE", evidence="diff") for key, hit in old.items() if key not in new]
    return decisions


def _keyed(listing: Listing) -> dict[object, Hit]:
    keyed: dict[object, Hit] = {}
    copies: Counter[object] = Counter()
    for hit in listing.entries:
        # With no id, an entry is its text, and a second copy is a second entry.
        copies[hit.owner, hit.text] += hit.id is None
        keyed[(hit.owner, hit.id) if hit.id else (hit.owner, hit.text, copies[hit.owner, hit.text])] = hit
    return keyed


@dataclass(eq=False)
class Ticket:
    """One write, waiting for the listing that will tell what it did."""

    write: DeducedWrite
    owner: str | None
    target: str | None = None
    """The id that it was asked to delete."""
    expects: Literal["change", "perhaps"] | None = None
    """With either, an unchanged listing is only late. A write that perhaps only buffered stays pending."""
    sink: outlet.Sink | None = field(default_factory=outlet.sink_override.get)
    ended: float | None = None
    latency: float | None = None
    done: bool = False


@dataclass(eq=False)
class _Round:
    """Overlapping writes of one owner. No listing can part them, so they share one before and one after."""

    before: Listing | None = None
    tickets: list[Ticket] = field(default_factory=list)
    stated: set[str | None] = field(default_factory=set)
    """Entries whose change a write has reported by itself."""
    joined: int = 0
    pause: float = _FIRST_PAUSE
    due: float = 0.0

    def idle(self) -> bool:
        return all(ticket.ended is not None for ticket in self.tickets)


class Differ:
    """Lists around the writes to one store. With *settle*, the second listing waits for it to say yes."""

    def __init__(self, watch: Watch, settle: Callable[[float], Any] | None = None) -> None:
        self._watch, self._settle = watch, settle
        self.forked()
        forks.renew_in_child(self)

    def forked(self) -> None:
        self._lock = threading.RLock()
        self._rounds: dict[str | None, _Round] = {}
        self._woken = threading.Event()
        self._following = False

    async def open(self, ticket: Ticket) -> None:
        """Call before the write. `leave` must follow."""
        with self._lock:
            round = self._rounds.setdefault(ticket.owner, _Round())
            round.tickets.append(ticket)
            round.joined += 1
            if len(round.tickets) > MAX_OVERLAP and round.tickets[0].ended is not None:
                _report(round.tickets.pop(0), [UNKNOWN])
        if round.before is None:
            try:
                before = await self._list(ticket.owner)
            except Exception:
                self.leave(ticket, [])  # A later listing would already hold what this write does.
                raise
            # The first listing to end is the one that no write of this round has touched.
            with self._lock:
                round.before = round.before or before

    async def close(self, ticket: Ticket) -> None:
        """Call after a write that is complete when it returns, to record it at once if it ran alone."""
        _end(ticket)
        if self._settle is None:
            await self._conclude(ticket.owner)

    def leave(self, ticket: Ticket, stated: list[Decision] | None = None) -> list[Decision]:
        """What to record as the call ends. *stated* is what it has told by itself, such as its failure."""
        with self._lock:
            _end(ticket)
            round = self._rounds.get(ticket.owner)
            if ticket.done or round is None or ticket not in round.tickets:
                return stated if stated is not None else [] if ticket.done else [UNKNOWN]
            if stated is not None:
                round.tickets.remove(ticket)
                round.stated.update(decision.id for decision in stated if decision.id)
            if round.tickets:
                round.pause, round.due = _FIRST_PAUSE, 0.0
                self._follow()
            else:
                del self._rounds[ticket.owner]
        return [Decision(None, status="pending", owner=ticket.owner)] if stated is None else stated

    async def settled(self) -> None:
        """Record the pending writes now, because the application has seen the store settle."""
        for owner in list(self._rounds):
            await self._conclude(owner)

    async def _list(self, owner: str | None) -> Listing:
        with outlet.diverted():
            return read_listing(await resolved(self._watch.list_entries(owner)))

    async def _conclude(self, owner: str | None) -> None:
        round = self._rounds.get(owner)
        if round is not None and round.idle():
            self._judge(owner, round, round.joined, await self._list(owner))

    def _judge(self, owner: str | None, round: _Round, joined: int, after: Listing | None) -> None:
        with self._lock:
            if self._rounds.get(owner) is not round or round.joined != joined:
                return  # Another write began meanwhile, and the last one out lists again.
            found = changes(round.before, after) if round.before and after else []
            found = [change for change in found if change.id not in round.stated]
            expects = [ticket.expects for ticket in round.tickets]
            if len(found) < max(expects.count("change"), "perhaps" in expects) and not _overdue(round):
                return
            del self._rounds[owner]
            whole = round.before and after and round.before.complete and after.complete
            for ticket, decisions in _share_out(round.tickets, found, after if whole else None).items():
                _report(ticket, decisions)

    def _follow(self) -> None:
        self._woken.set()
        if not self._following:
            threading.Thread(target=self._run, name="memobs-settling", daemon=True).start()
            self._following = True

    def _run(self) -> None:
        while True:
            with self._lock:
                self._woken.clear()
                idle = {owner: round for owner, round in self._rounds.items() if round.idle()}
                if not idle:
                    self._following = False
                    return
            for owner, round in idle.items():
                if round.due <= time.monotonic():
                    round.pause = min(2 * round.pause, _LONGEST_PAUSE)
                    round.due = time.monotonic() + round.pause
                    self._look_at(owner, round)
            self._woken.wait(min(round.due for round in idle.values()) - time.monotonic())

    def _look_at(self, owner: str | None, round: _Round) -> None:
        joined, watch, after = round.joined, self._watch, None
        if not round.idle():
            return
        try:
            with watch.in_background():
                if self._settle is None or finish(self._settle(0.0), watch.loop):
                    after = read_listing(finish(watch.list_entries(owner), watch.loop))
        except StoppedError:
            pass
        except Exception as error:
            outlet.warn_once(f"following a pending write to {watch.system} raised {type(error).__name__}")
        if after or _overdue(round):
            self._judge(owner, round, joined, after)


def _end(ticket: Ticket) -> None:
    if ticket.ended is None:
        ticket.ended, ticket.latency = time.monotonic(), time.perf_counter() - ticket.write.started


def _overdue(round: _Round) -> bool:
    return all(ticket.ended and time.monotonic() - ticket.ended > SETTLE_TIMEOUT for ticket in round.tickets)


def _share_out(
    tickets: list[Ticket], found: list[Decision], whole: Listing | None
) -> dict[Ticket, list[Decision]]:
    """Give each change to the write that offered its text or named its id, and the rest out in order."""
    shares: dict[Ticket, list[Decision]] = {ticket: [] for ticket in tickets}
    unclaimed: list[Decision] = []
    for change in found:
        takers = [ticket for ticket in tickets if not shares[ticket] and _asked_for(ticket, change)]
        (shares[takers[0]] if takers else unclaimed).append(change)
    waiting = sorted((t for t in tickets if not shares[t]), key=lambda ticket: ticket.expects == "perhaps")
    if unclaimed:
        takers = waiting or tickets[-1:]
        for number, change in enumerate(unclaimed):
            shares[takers[min(number, len(takers) - 1)]].append(change)
    for ticket in waiting:
        # Beside a change that no text ties to its write, there is no telling which write did nothing.
        if not shares[ticket] and ticket.expects != "perhaps":
            shares[ticket] = [
                _noop(ticket, whole) if whole and not (unclaimed or ticket.expects) else UNKNOWN
            ]
    return shares


def _asked_for(ticket: Ticket, change: Decision) -> bool:
    if ticket.target is not None:
        return change.op == "DELETE" and change.id == ticket.target
    return change.text is not None and change.text == ticket.write.subject


def _noop(ticket: Ticket, listing: Listing) -> Decision:
    if ticket.target is not None:
        if kept := next((hit for hit in listing.entries if hit.id == ticket.target), None):
            return lost(about(kept, "DELETE", evidence="diff"), "the entry is still listed")
        return Decision("NOOP", ticket.target, cause="missing", evidence="diff")
    match = next((hit for hit in listing.entries if hit.text == ticket.write.subject), None)
    return (
        about(match, "NOOP", cause="duplicate", evidence="diff")
        if match
        else Decision("NOOP", evidence="diff")
    )


def _report(ticket: Ticket, decisions: list[Decision]) -> None:
    write, ticket.done = ticket.write, True
    origin = write.origin._replace(at=clock.now(), owner=ticket.owner or write.origin.owner)
    completed = tuple(
        decision._replace(text=write.subject) if decision.op in (None, "NOOP") else decision
        for decision in decisions
    )
    token = outlet.sink_override.set(ticket.sink)
    try:
        calls.report(Write(origin, completed, ticket.latency, write.site.request), write.parent)
    finally:
        outlet.sink_override.reset(token)
