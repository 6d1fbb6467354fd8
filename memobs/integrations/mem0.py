"""Mem0's ``Memory`` and ``AsyncMemory``, 1.x and 2.x."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from memobs.capture.calls import Site
from memobs.capture.shapes import name_of, text_of
from memobs.events import Hit
from memobs.integrations.adapter import Partial
from memobs.integrations.inventory import Watch
from memobs.integrations.listing import MAX_ENTRIES
from memobs.integrations.loops import then
from memobs.integrations.mem0_writes import (
    Add,
    Delete,
    DeleteAll,
    Update,
    entry_of,
    rows_of,
)
from memobs.integrations.observing import Search, UnseenWrite, observer
from memobs.integrations.proxy import Observed, native_of
from memobs.integrations.twins import on_twin

# Other vector stores may cap a listing without saying so, or answer a failure with an empty one.
_LISTED_WHOLE = ("qdrant", "pgvector", "chroma", "faiss")


class Mem0Adapter:
    def __init__(self, memory: Any) -> None:
        self._memory = memory

    def write(self, text: str, owner: str | None) -> Any:
        return then(self._memory.add(text, user_id=owner), _stated)

    def plant(self, text: str, owner: str | None) -> Any:
        return then(self._memory.add(text, user_id=owner, infer=False), _stated)

    def recall(self, query: str, owner: str | None, k: int) -> Any:
        if "top_k" in inspect.signature(self._memory.search).parameters:
            return then(self._memory.search(query, filters={"user_id": owner}, top_k=k), _hits)
        return then(self._memory.search(query, user_id=owner, limit=k), _hits)

    def delete(self, id: str, owner: str | None) -> Any:
        return self._memory.delete(id)

    def list(self, owner: str | None) -> Any:
        # get_all refuses to list everyone, and the vector stores have a limit but no paging.
        memory = native_of(self._memory)
        for limit in (1_000, 10_000, MAX_ENTRIES + 1):
            rows = rows_of(memory.vector_store.list({"user_id": owner} if owner else None, limit))
            if len(rows) < limit:
                break
        today = datetime.now(UTC).date().isoformat()
        entries = [
            entry_of(row.id, row.payload)
            for row in rows
            if str(row.payload.get("expiration_date") or today) >= today
        ]
        whole = len(rows) < limit and memory.config.vector_store.provider in _LISTED_WHOLE
        return entries if whole else Partial(entries)


adapter = Mem0Adapter


def attach(memory: Any, system: str) -> Any:
    watch = Watch(system, Mem0Adapter(memory).list)
    hooks = {
        "search": observer(watch, "Mem0's search", _search),
        "reset": observer(watch, "Mem0's reset", functools.partial(UnseenWrite, watch), request="delete"),
    }
    for name, write, request in (
        ("add", Add, "upsert"),
        ("update", Update, "update"),
        ("delete", Delete, "delete"),
        ("delete_all", DeleteAll, "delete"),
    ):
        spied = on_twin(memory, name, ("llm", "vector_store"))
        hooks[name] = observer(watch, f"Mem0's {name}", functools.partial(write, watch), spied, request)
    return Observed(memory, system, hooks)


def _search(site: Site, /, query: Any = None, *_: Any, **options: Any) -> Search:
    filters = options.get("filters")
    user = options.get("user_id") or (filters.get("user_id") if isinstance(filters, Mapping) else None)
    # Only a user is an asker: a search by agent or run rightly finds the entries of many users.
    asker = name_of(user) if isinstance(user, str | int) and user != "*" else None
    return Search(site, text_of(query), asker and asker.strip(), _hits)


def _stated(result: Any) -> Any:
    # An empty result says nothing: it may be a duplicate, small talk or a failure.
    return result["results"] or None


def _hits(result: Any) -> list[Hit]:
    return [
        entry_of(
            item["id"], {**(item.get("metadata") or {}), **item, "data": item["memory"]}, item.get("score")
        )
        for item in result["results"]
    ]
