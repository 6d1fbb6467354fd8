"""The integration for Mem0's ``Memory`` and ``AsyncMemory``, 1.x and 2.x."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from memobs.capture import outlet
from memobs.capture.calls import Site
from memobs.capture.shapes import name_of, text_of
from memobs.core.events import Hit
from memobs.integrations.hooks.listing_lock import lock_of
from memobs.integrations.hooks.observing import Observer, OpaqueWrite, SearchCall
from memobs.integrations.mem0.entities import SCOPES, asked_for
from memobs.integrations.mem0.memory_adapter import Mem0Adapter, hits_of, list_entries
from memobs.integrations.mem0.retired import Retirements
from memobs.integrations.mem0.writes import EntryWrite, Mem0Add, Mem0DeleteAll

_PARTS = ("llm", "vector_store")
"""Mem0's results do not say what a write did, so its calls to these are spied on."""

adapter = Mem0Adapter


def attach(memory: Any, system: str) -> Any:
    config = getattr(getattr(memory, "config", None), "vector_store", None)
    provider = getattr(config, "provider", None)
    lock = lock_of(memory) if _is_embedded(provider, getattr(config, "config", None)) else None
    retirements = Retirements(system, outlet.sink_override.get(), remote=False)
    observer = Observer(memory, system, "Mem0's ", partial(list_entries, memory, retirements.note), lock=lock)
    observer.observe("search", _start_search)
    observer.observe("add", partial(Mem0Add, provider), spy_on=_PARTS)
    observer.observe("update", partial(EntryWrite, provider), "update", spy_on=_PARTS)
    observer.observe("delete", partial(EntryWrite, provider), "delete", spy_on=_PARTS)
    observer.observe("delete_all", partial(Mem0DeleteAll, provider), "delete", spy_on=_PARTS)
    observer.observe("reset", OpaqueWrite, "delete")
    return observer.proxy()


def _is_embedded(provider: str | None, options: Any) -> bool:
    """Whether the vector store runs in this process and needs a lock. Mem0 calls the others from threads."""
    remote = any(getattr(options, name, None) for name in ("url", "host", "api_key"))
    return provider in ("faiss", "langchain", None) or (provider == "qdrant" and not remote)


def _start_search(site: Site, /, query: Any = None, *_: Any, **options: Any) -> SearchCall:
    filters = options.get("filters")
    user = options.get("user_id") or (filters.get("user_id") if isinstance(filters, Mapping) else None)
    asker = name_of(user) if isinstance(user, str | int) and user != "*" else None

    def hits(result: Any) -> list[Hit]:
        found, given = hits_of(result), {key: options.get(key) for key in (*SCOPES, "filters")}
        call.asked_for = asked_for(given, call.origin.owner, result["results"], found)
        return found

    call = SearchCall(site, text_of(query), asker and asker.strip(), hits)
    return call
