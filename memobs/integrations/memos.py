"""MemOS's general text memory. Its writes return nothing, so their entries are read before and after."""

from __future__ import annotations

import builtins
import functools
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from memobs.capture.calls import Site
from memobs.capture.shapes import name_of, number_of, text_of
from memobs.capture.wrappers import Function
from memobs.events import Decision, Hit
from memobs.integrations._hooks.diffing import changes
from memobs.integrations._hooks.inventory import Watch
from memobs.integrations._hooks.listing import Listing
from memobs.integrations._hooks.listing_lock import lock_of
from memobs.integrations._hooks.observing import (
    EMPTY,
    SHARED,
    UNKNOWN,
    DeducedWrite,
    Search,
    UnseenWrite,
    about,
    bracketed,
    lost,
    observer,
    warn_moved,
)
from memobs.integrations._hooks.proxy import Hook, Observed, native_of
from memobs.integrations._hooks.spying import on_twin


class MemOSAdapter:
    def __init__(self, memory: Any) -> None:
        self._memory = memory

    def write(self, text: str, owner: str | None) -> None:
        self._memory.add([{"memory": text, "metadata": {"user_id": owner}}])

    def recall(self, query: str, owner: str | None, k: int) -> builtins.list[Hit]:
        # MemOS searches every user's entries here, and so the application gets them too.
        return [_entry(item) for item in self._memory.search(query, k, info={"user_id": owner})]

    def delete(self, id: str, owner: str | None) -> None:
        self._memory.delete([id])

    def list(self, owner: str | None) -> builtins.list[Hit]:
        return [hit for hit in map(_entry, native_of(self._memory).get_all()) if owner in (None, hit.owner)]


adapter = MemOSAdapter


def attach(memory: Any, system: str) -> Any:
    watch = Watch(system, MemOSAdapter(memory).list, gate=lock_of(memory))

    def spied(name: str, start: Any, request: str = "upsert") -> Hook:
        return observer(watch, f"MemOS's {name}", start, on_twin(memory, name, ("vector_db",)), request)

    write, delete_all = functools.partial(_Write, memory, watch), functools.partial(_DeleteAll, watch)
    hooks = {
        "search": spied("search", _Search),
        "extract": observer(watch, "MemOS's extract", _Extract),
        "add": spied("add", write, "create"),
        "update": spied("update", write, "update"),
        "delete": spied("delete", write, "delete"),
        "delete_all": observer(watch, "MemOS's delete_all", delete_all, bracketed, "delete"),
        "load": observer(watch, "MemOS's load", functools.partial(UnseenWrite, watch)),
    }
    return Observed(memory, system, hooks, gate=watch.gate)


def _entry(item: Any, score: Any = None) -> Hit:
    owner = name_of(item.metadata.user_id)
    scope, kind = "user" if owner else "cube", name_of(item.metadata.type) or "text"
    return Hit(name_of(item.id), item.memory, owner or SHARED, scope, kind, number_of(score))


class _Search(Search):
    """MemOS drops the scores, so they are taken from its vector database's answer."""

    def __init__(
        self, site: Site, /, query: Any = None, top_k: Any = None, info: Any = None, *_: Any, **__: Any
    ) -> None:
        scores: dict[str, Any] = {}
        asker = name_of(info.get("user_id")) if isinstance(info, Mapping) else None
        super().__init__(
            site, text_of(query), asker, lambda items: [_entry(i, scores.get(i.id)) for i in items]
        )
        self.spies = {"search": functools.partial(_keeping_scores, scores)}


def _keeping_scores(scores: dict[str, Any], search: Function) -> Function:
    def spy(*args: Any, **kwargs: Any) -> Any:
        rows = search(*args, **kwargs)
        with suppress(Exception):
            scores.update((row.id, row.score) for row in rows)
        return rows

    return spy


class _Extract(DeducedWrite):
    """The step before an add, which an application skips when nothing was extracted."""

    def __init__(self, site: Site, /, messages: Any = None, *_: Any, **__: Any) -> None:
        super().__init__(site, text_of(messages), None)

    def deduce(self, failure: Decision | None) -> list[Decision]:
        return [failure] if failure else [] if self.result else [EMPTY]


class _Write(DeducedWrite):
    """Only the ids that reach the vector database are read, so a write costs the same at any size."""

    def __init__(self, memory: Any, watch: Watch, site: Site, /, *args: Any, **named: Any) -> None:
        super().__init__(site, None, None)
        self._memory, self._watch = memory, watch
        self._found: list[Decision] | None = None

    @property
    def spies(self) -> dict[str, Hook]:
        return {
            "add": functools.partial(self._spy, lambda data: [row.id for row in data]),
            "update": functools.partial(self._spy, lambda id, data: [id]),
            "delete": functools.partial(self._spy, lambda ids: [ids] if isinstance(ids, str) else ids[:]),
        }

    def deduce(self, failure: Decision | None) -> list[Decision]:
        if failure is not None:
            return [failure]
        if self._found is None:
            warn_moved(self.site)
            self._watch.changed()
            return [UNKNOWN]
        return self._found

    def _spy(self, ids_in: Callable[..., list[str]], method: Function) -> Function:
        def spy(*args: Any, **kwargs: Any) -> Any:
            before = None
            with suppress(Exception):
                ids = ids_in(*args, **kwargs)
                before = self._read(ids)
            result = method(*args, **kwargs)
            if before is not None:
                with suppress(Exception):
                    self._found = self._compare(ids, before, self._read(ids))
            return result

        return spy

    def _read(self, ids: list[str]) -> Listing:
        return Listing(tuple(map(_entry, self._memory.get_by_ids(ids) if ids else ())), True)

    def _compare(self, ids: list[str], before: Listing, after: Listing) -> list[Decision]:
        deleting = self.site.request == "delete"
        found = [each._replace(cause="requested") if deleting else each for each in changes(before, after)]
        changed, kept = {each.id for each in found}, {hit.id: hit for hit in after.entries}
        for id in dict.fromkeys(id for id in ids if id not in changed):
            if deleting == (id in kept):
                wanted = about(kept.get(id) or Hit(id), "DELETE" if deleting else "ADD", evidence="diff")
                found.append(lost(wanted, "the vector database took the write, and does not show it"))
            else:
                cause = "missing" if deleting else "duplicate"
                found.append(about(kept.get(id) or Hit(id), "NOOP", cause=cause, evidence="diff"))
        return found


class _DeleteAll(DeducedWrite):
    def __init__(self, watch: Watch, site: Site, /, *_: Any, **__: Any) -> None:
        super().__init__(site, None, None)
        self._watch = watch
        self._listings: list[Listing] = []

    async def before(self) -> None:
        self._listings.append(Listing(tuple(self._watch.list_entries(None)), True))

    after = before

    def deduce(self, failure: Decision | None) -> list[Decision]:
        if len(self._listings) < 2:
            self._watch.changed()
            return [failure or UNKNOWN]
        gone = [each for each in changes(*self._listings) if each.op == "DELETE"]
        return [each._replace(cause="bulk") for each in gone or [Decision("NOOP", evidence="diff")]]
