"""The `Adapter` for Mem0, which lists the vector store directly."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import Any

from memobs.capture import outlet
from memobs.core.events import Hit
from memobs.integrations.adapter import Partial
from memobs.integrations.hooks.listing import MAX_ENTRIES
from memobs.integrations.hooks.proxy import native_of
from memobs.integrations.hooks.sync_async import map_result
from memobs.integrations.mem0.entities import with_context
from memobs.integrations.mem0.writes import entry_of, rows_of

# Other vector stores may cap a listing without saying so, or answer a failure with an empty one.
_LISTED_WHOLE = ("qdrant", "pgvector", "chroma", "faiss")
_LIMITS = (100, 1_000, 10_000, MAX_ENTRIES + 1)
_PAGE = 5_000


class Mem0Adapter:
    recall_is_read_only = True

    def __init__(self, memory: Any) -> None:
        self._memory = memory

    def write(self, text: str, owner: str | None) -> Any:
        return map_result(self._memory.add(text, user_id=owner), _stated)

    def plant(self, text: str, owner: str | None) -> Any:
        return map_result(self._memory.add(text, user_id=owner, infer=False), _stated)

    def recall(self, query: str, owner: str | None, k: int) -> Any:
        parameters = inspect.signature(self._memory.search).parameters
        options = (
            {"filters": {"user_id": owner}, "top_k": k}
            if "top_k" in parameters
            else {"user_id": owner, "limit": k}
        )
        if "rerank" in parameters and getattr(self._memory, "reranker", None):
            options["rerank"] = True  # Whoever set up a reranker means to use it.
        return map_result(self._memory.search(query, **options), hits_of)

    def delete(self, id: str, owner: str | None) -> Any:
        return self._memory.delete(id)

    def list(self, owner: str | None) -> Any:
        return list_entries(self._memory, lambda entry, cause: None, owner)


def list_entries(memory: Any, retire: Callable[[Hit, str], None], owner: str | None) -> list[Hit]:
    """List the current entries. *retire* is told of each that has expired."""
    memory = native_of(memory)  # get_all refuses to list everyone, so its vector store is asked.
    provider = memory.config.vector_store.provider
    read = _pages_of_chroma if provider == "chroma" else _longest_listing
    rows, to_the_end = read(memory.vector_store, {"user_id": owner} if owner else None)
    today, entries = datetime.now(UTC).date().isoformat(), []
    for row in rows:
        entry = with_context(entry_of(row.id, row.payload), row.payload)
        if str(row.payload.get("expiration_date") or today) < today:
            retire(entry, "evicted")
        else:
            entries.append(entry)
    return entries if to_the_end and provider in _LISTED_WHOLE else Partial(entries)


def _longest_listing(store: Any, filters: dict[str, str] | None) -> tuple[list[Any], bool]:
    """List with ever larger limits. Return the longest answer, and whether it reached the end.

    Mem0's vector stores have no paging. Given a limit above their own cap, they raise or return nothing.
    """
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
    """List Chroma page by page, since one request for over 32,000 entries fails.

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


def _stated(result: Any) -> Any:
    # An empty result states no decision: it may mean a duplicate, small talk or a failure.
    return result["results"] or None


def hits_of(result: Any) -> list[Hit]:
    return [
        entry_of(
            item["id"],
            {**(item.get("metadata") or {}), **item, "data": item["memory"]},
            item.get("rerank_score", item.get("score")),
        )
        for item in result["results"]
    ]
