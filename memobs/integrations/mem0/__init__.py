"""Mem0's ``Memory`` and ``AsyncMemory``, 1.x and 2.x."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Mapping
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import Any

from memobs.capture import outlet
from memobs.capture.calls import Site
from memobs.capture.shapes import name_of, text_of
from memobs.events import Hit
from memobs.integrations._hooks.inventory import Watch
from memobs.integrations._hooks.listing import MAX_ENTRIES
from memobs.integrations._hooks.listing_lock import lock_of
from memobs.integrations._hooks.observing import Search, UnseenWrite, observer
from memobs.integrations._hooks.proxy import Observed, native_of
from memobs.integrations._hooks.spying import on_twin
from memobs.integrations._hooks.sync_async import then
from memobs.integrations.adapter import Partial
from memobs.integrations.mem0.writes import Add, Delete, DeleteAll, Store, Update, entry_of, rows_of

# Other vector stores may cap a listing without saying so, or answer a failure with an empty one.
_LISTED_WHOLE = ("qdrant", "pgvector", "chroma", "faiss")
_LIMITS = (100, 1_000, 10_000, MAX_ENTRIES + 1)
_PAGE = 5_000


class Mem0Adapter:
    def __init__(self, memory: Any) -> None:
        self._memory = memory

    def write(self, text: str, owner: str | None) -> Any:
        return then(self._memory.add(text, user_id=owner), _stated)

    def plant(self, text: str, owner: str | None) -> Any:
        return then(self._memory.add(text, user_id=owner, infer=False), _stated)

    def recall(self, query: str, owner: str | None, k: int) -> Any:
        parameters = inspect.signature(self._memory.search).parameters
        options = (
            {"filters": {"user_id": owner}, "top_k": k}
            if "top_k" in parameters
            else {"user_id": owner, "limit": k}
        )
        if "rerank" in parameters and getattr(self._memory, "reranker", None):
            options["rerank"] = True  # Whoever set up a reranker means to use it.
        return then(self._memory.search(query, **options), _hits)

    def delete(self, id: str, owner: str | None) -> Any:
        return self._memory.delete(id)

    def list(self, owner: str | None) -> Any:
        memory = native_of(self._memory)  # get_all refuses to list everyone, so its vector store is asked.
        provider = memory.config.vector_store.provider
        read = _pages_of_chroma if provider == "chroma" else _longest_answer
        rows, to_the_end = read(memory.vector_store, {"user_id": owner} if owner else None)
        today = datetime.now(UTC).date().isoformat()
        entries = [
            entry_of(row.id, row.payload)
            for row in rows
            if str(row.payload.get("expiration_date") or today) >= today
        ]
        return entries if to_the_end and provider in _LISTED_WHOLE else Partial(entries)


adapter = Mem0Adapter


def attach(memory: Any, system: str) -> Any:
    config = getattr(getattr(memory, "config", None), "vector_store", None)
    provider = getattr(config, "provider", None)
    gate = lock_of(memory) if _is_embedded(provider, getattr(config, "config", None)) else None
    watch = Watch(system, Mem0Adapter(memory).list, gate=gate)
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
        hooks[name] = observer(
            watch, f"Mem0's {name}", functools.partial(write, Store(watch, provider)), spied, request
        )
    return Observed(memory, system, hooks, gate=gate)


def _is_embedded(provider: str | None, options: Any) -> bool:
    """Whether the vector store lives in this process. Mem0 itself calls the others from threads."""
    remote = any(getattr(options, name, None) for name in ("url", "host", "api_key"))
    return provider in ("faiss", "langchain", None) or (provider == "qdrant" and not remote)


def _longest_answer(store: Any, filters: dict[str, str] | None) -> tuple[list[Any], bool]:
    """Vector stores have a limit and no paging. Past their own cap, they raise or answer with nothing."""
    best: list[Any] = []
    for limit in _LIMITS:
        try:
            rows = rows_of(store.list(filters, limit) or ())
        except Exception:
            if not best:
                raise
            rows = []
        if len(rows) < len(best):
            outlet.warn_once(
                f"Mem0's vector store would not list {limit:,} entries; {len(best):,} are listed"
            )
            return best, False
        if len(rows) < limit:
            return rows, True
        best = rows
    return best, False


def _pages_of_chroma(store: Any, filters: dict[str, str] | None) -> tuple[list[Any], bool]:
    """One request for over 32,000 entries fails, so they are read by position.

    A delete between two pages would hide an entry, so each page begins with the last one of the page before.
    """
    rows: list[Any] = []
    while len(rows) <= MAX_ENTRIES:
        page = store.collection.get(
            where=filters, limit=_PAGE, offset=max(0, len(rows) - 1), include=["metadatas"]
        )
        found = [
            SimpleNamespace(id=i, payload=p or {})
            for i, p in zip(page["ids"], page["metadatas"], strict=True)
        ]
        if rows and [row.id for row in found[:1]] != [rows[-1].id]:
            break
        rows[-1:] = found
        if len(found) < _PAGE:
            return rows, True
    return rows, False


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
            item["id"],
            {**(item.get("metadata") or {}), **item, "data": item["memory"]},
            item.get("rerank_score", item.get("score")),
        )
        for item in result["results"]
    ]
