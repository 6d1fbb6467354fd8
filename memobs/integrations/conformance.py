"""Checking that an adapter behaves as memobs needs it to, for its counts and curves to be right.

::

    def test_my_adapter():
        assert conformance.check(MyAdapter()) == []

It writes real entries, under two new owners, so run it on a store that you can throw away.
"""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import AsyncIterator, Callable
from typing import Any

from memobs.capture import outlet, shapes
from memobs.core.errors import MemobsError
from memobs.core.events import Hit
from memobs.integrations import adapter_for
from memobs.integrations.custom import is_buffered, stated_by
from memobs.integrations.hooks.diffing import changes, with_successors
from memobs.integrations.hooks.results import Listing, read_listing
from memobs.integrations.hooks.sync_async import maybe_await

__all__ = ["acheck", "check"]

_FACT = "I keep a tortoise called Marzipan."
_QUERY = "What is my tortoise called?"
_OTHER_FACT = "I keep a tortoise called Biscuit."
_LONGEST_BUFFER = 200
_STEP = 10
"""Facts that are written between two listings, to see how the listing grows."""
_SHORT_TERM = 20
"""A kind of entry that stays within this many may be a store's last few turns."""


def check(adapter: object, entries: int = 130, timeout: float = 60.0) -> list[str]:
    """Test *adapter*, and return its problems, each with its consequence. The list is empty if it passes.

    *entries* more facts are written to find a page limit; give fewer if a write is costly, or more if a
    page is larger. *timeout* is passed to ``settle``.
    """
    return asyncio.run(acheck(adapter, entries, timeout))


async def acheck(adapter: object, entries: int = 130, timeout: float = 60.0) -> list[str]:
    """`check`, for an adapter that lives on the running event loop."""
    driver = adapter_for(adapter)
    if driver is None:
        raise MemobsError(f"a {type(adapter).__name__} is no adapter: it needs write, recall and list")
    run, problems = _ConformanceRun(driver, timeout), []
    with outlet.diverted():
        try:
            async for problem in run.problems(entries):
                problems.append(problem)  # Kept if a later step raises.
        except _BrokenError as error:
            problems.append(str(error))
    return problems


class _BrokenError(Exception):
    """A problem after which nothing more can be checked."""


class _ConformanceRun:
    def __init__(self, adapter: Any, timeout: float) -> None:
        self._adapter, self._timeout = adapter, timeout
        self._owner, self._other = (f"conformance-{uuid.uuid4().hex[:12]}" for _ in range(2))
        self._leaks = False

    async def problems(self, entries: int) -> AsyncIterator[str]:
        await self._write(_OTHER_FACT, self._other)
        first = await self._list(self._other), await self._recall(10, self._other)
        if (await self._list(self._owner)).entries:
            raise _BrokenError("list gives entries to an owner who has none: it must filter by owner")
        steps = self._writing(), self._isolation(*first), self._recalling(), self._listing(entries)
        for step in (*steps, self._deleting()):
            async for problem in step:
                yield problem

    async def _writing(self) -> AsyncIterator[str]:
        before = Listing((), True)
        for when in ("new", "repeated"):
            stated, after = stated_by(await self._write(_FACT, self._owner)), await self._list(self._owner)
            if not after.entries:
                raise _BrokenError(
                    "a written fact is not listed: list must show it once write, or settle, has returned. "
                    'If the system holds it back until more comes, return {"status": "buffered"} from write'
                )
            ops = sorted(change.op or "" for change in changes(before, after))
            if stated is not None and sorted(d.op or "" for d in stated if d.op != "NOOP") != ops:
                said, shown = [d.op for d in stated] or "nothing", ops or "no change"
                yield f"for a {when} fact write states {said}, and list shows {shown}: the mix would be false"
            elif not {d.id for d in stated or () if d.id and d.op == "ADD"} <= {h.id for h in after.entries}:
                yield "write states an id that list does not give: every entry would count twice"
            before = after
        if changes(before, await self._list(self._owner)):
            raise _BrokenError("two listings in a row differ: ids and texts must be stable")

    async def _isolation(self, listed: Listing, hits: tuple[Hit, ...]) -> AsyncIterator[str]:
        """Look again at the first owner, who had these entries and hits before there was a second."""
        try:
            now, found = await self._list(self._other), await self._recall(10, self._other)
        except _BrokenError as error:
            yield f"once there was a second owner, the first one's {error}: owners must not interfere"
            return
        if any(change.op != "ADD" for change in with_successors(changes(listed, now))):
            yield "writing for a second owner changed the first one's entries: owners must not interfere"
        elif hits and not found:
            yield "with a second owner, recall found nothing for the first: owners must not interfere"

    async def _recalling(self) -> AsyncIterator[str]:
        listed, hits = await self._list(self._owner), await self._recall(10)
        theirs = {_key(hit) for hit in (await self._list(self._other)).entries}
        strays = [hit for hit in hits if _key(hit) not in map(_key, listed.entries)]
        if not hits:
            yield f"recall does not find {_FACT!r} for {_QUERY!r}: no golden case could pass"
        elif any(_key(hit) in theirs for hit in strays):
            self._leaks = True
            yield "recall returns another owner's entry: it must filter by owner"
        elif strays:
            yield "recall gives an id that list does not: every entry would look never recalled"
        elif any(hit.owner not in (None, self._owner) for hit in (*hits, *listed.entries)):
            yield "an entry names an owner other than the one that it was written for: entries would double"
        if any(hit.text is None for hit in hits):
            yield "a recalled memory has no text: its tokens cannot be counted"

    async def _listing(self, entries: int) -> AsyncIterator[str]:
        listings = [await self._list(self._owner)]
        for number in range(1, entries + 1):
            await self._call("write", _numbered_fact(number), self._owner)
            if number % _STEP == 0 or number == entries:
                await self._settle()
                listings.append(await self._list(self._owner))
        listed, written = listings[-1], entries + len(listings[0].entries)
        if listed.complete and await self._is_cut(listings, written):
            yield (
                f"list gives {len(listed.entries)} entries after {written} facts: if that is a page limit or "
                "a budget, page through it or return a Partial, or the rest would be taken for deleted"
            )
        listed = await self._list(self._owner)
        if len(await self._recall(1)) > 1:
            yield "recall returns more than k memories: precision would be measured wrongly"
        try:
            everyone = await self._list(None)
        except NotImplementedError:
            return
        mine = {_key(hit) for hit in listed.entries}
        found_mine = {_key(hit) for hit in everyone.entries if hit.owner == self._owner}
        if any(hit.owner is None for hit in everyone.entries):
            yield "list(None) gives entries with no owner: they could not be told apart or erased"
        elif everyone.complete and not mine <= found_mine:
            yield "list(None) leaves entries out: raise NotImplementedError if it cannot list everyone"

    async def _is_cut(self, listings: list[Listing], written: int) -> bool:
        """Whether the store holds more than the last listing. Merges and evictions shorten it rightly."""
        listed = listings[-1]
        ever = {_key(hit) for listing in listings for hit in listing.entries}
        k = max(written, len(ever)) + _STEP
        found = await self._recall(k)
        leaked = await self._recall(k, self._other) if self._leaks else ()
        if {*map(_key, found)} - {*map(_key, (*listed.entries, *leaked))}:
            return True
        stalled = _stalled(listings)
        victims = [hit.id for hit in stalled[:_STEP] if hit.id]
        if not victims or not hasattr(self._adapter, "delete"):
            return len(stalled) > _SHORT_TERM
        # If entries are only hidden, they come into view once there is room.
        for id in victims[: max(1, len(stalled) // 2)]:
            await self._call("delete", id, self._owner)
        await self._settle()
        return any(change.op == "ADD" for change in changes(listed, await self._list(self._owner)))

    async def _deleting(self) -> AsyncIterator[str]:
        victim = (await self._list(self._owner)).entries[0].id
        if victim is not None and hasattr(self._adapter, "delete"):
            await self._call("delete", victim, self._owner)
            await self._settle()
            if any(hit.id == victim for hit in (await self._list(self._owner)).entries):
                yield "a deleted entry is still listed: probes would pile up in the store"

    async def _write(self, text: str, owner: str) -> Any:
        result = await self._call("write", text, owner)
        await self._settle()
        buffered = is_buffered(result)
        for number in range(_LONGEST_BUFFER if buffered else 0):
            if not (buffered := is_buffered(await self._call("write", _numbered_fact(-number), owner))):
                await self._settle()
                break
        if buffered:
            raise _BrokenError(f"{_LONGEST_BUFFER} writes in a row were buffered: nothing would be stored")
        return result

    async def _settle(self) -> None:
        if hasattr(self._adapter, "settle") and not await self._call("settle", self._timeout):
            raise _BrokenError(
                f"settle did not return True in {self._timeout:g} s: writes would stay pending"
            )

    async def _recall(self, k: int, owner: str | None = None) -> tuple[Hit, ...]:
        return tuple(await self._call("recall", _QUERY, owner or self._owner, k, read=shapes.read_hits))

    async def _list(self, owner: str | None) -> Listing:
        return await self._call("list", owner, read=read_listing)  # type: ignore[no-any-return]

    async def _call(self, name: str, *args: Any, read: Callable[[Any], Any] = lambda result: result) -> Any:
        try:
            return read(await maybe_await(getattr(self._adapter, name)(*args)))
        except shapes.UnreadableError as error:
            raise _BrokenError(f"{name} gives {error}: each memory needs an id or a text") from error
        except Exception as error:
            if isinstance(error, NotImplementedError) and args == (None,):
                raise
            raise _BrokenError(f"{name} raised {type(error).__name__}: {error}") from error


def _numbered_fact(number: int) -> str:
    return f"My tortoise won race {number} under the name {uuid.uuid4().hex[:8]}."


def _stalled(listings: list[Listing]) -> list[Hit]:
    """Give the entries of a kind that grew at first, and now takes no new fact, or loses old ones."""
    if len(listings) < 4:
        return []
    lost = [c.kind for c in with_successors(changes(listings[-3], listings[-1])) if c.op == "DELETE"]
    for kind in dict.fromkeys(hit.kind for hit in listings[-1].entries):
        first, before, last = (
            Listing(tuple(hit for hit in listings[n].entries if hit.kind == kind), True) for n in (0, -3, -1)
        )
        rate = (len(before.entries) - len(first.entries)) / (len(listings) - 3)
        level = rate > 0 and len(last.entries) - len(before.entries) < rate / 2
        if level and (not changes(before, last) or lost.count(kind) >= _STEP / 2):
            return list(last.entries)
    return []


def _key(hit: Hit) -> str | None:
    return hit.id or hit.text
