"""The `Adapter` for a LangGraph store."""

from __future__ import annotations

import builtins
import functools
import uuid
from typing import Any

from langgraph.store.base.batch import AsyncBatchedBaseStore

from memobs.capture import outlet
from memobs.core.errors import MemobsError
from memobs.core.events import Hit
from memobs.integrations.adapter import Partial
from memobs.integrations.hooks.listing import MAX_ENTRIES
from memobs.integrations.hooks.proxy import native_of
from memobs.integrations.hooks.sync_async import maybe_await, sync_or_async
from memobs.integrations.langgraph.namespaces import Namespace, NamespaceLayout

_LIMITS = (MAX_ENTRIES + 1, 10_000, 1_000)
"""The search limits that a listing tries in turn. Redis Stack refuses one above 10,000."""


class StoreAdapter:
    """Its methods return awaitables if the store lives on an event loop."""

    recall_is_read_only = True

    def __init__(self, store: Any, layout: NamespaceLayout | None = None) -> None:
        self.store, self._layout = store, layout or NamespaceLayout(getattr(store, "_self_namespace", None))
        self.is_async = isinstance(store, AsyncBatchedBaseStore)

    @sync_or_async
    async def write(self, text: str, owner: str | None) -> None:
        if owner is None:
            raise MemobsError("a LangGraph store needs an owner to write under")
        await self._run(self.store, "put", await self.locate(owner), uuid.uuid4().hex, {"content": text})

    @sync_or_async
    async def recall(self, query: str, owner: str | None, k: int) -> builtins.list[Hit]:
        prefix = await self.locate(owner)
        items = await self._run(self.store, "search", prefix, query=query, limit=k, refresh_ttl=False)
        return [self._layout.hit(item) for item in items]

    @sync_or_async
    async def list(self, owner: str | None) -> builtins.list[Hit]:
        items, whole = await self._items(owner)
        return (builtins.list if whole else Partial)(map(self._layout.listed_item, items))

    @sync_or_async
    async def delete(self, id: str, owner: str | None) -> None:
        for item in (await self._items(owner))[0]:
            if self._layout.hit(item).id == id:
                await self._run(self.store, "delete", item.namespace, item.key)

    async def locate(self, owner: str | None) -> Namespace:
        """The namespace of *owner*: the first candidate that holds an item, or else the likeliest."""
        if owner is None:
            return ()
        candidates = self._layout.candidates(owner)
        for prefix in candidates:
            if await self._run(native_of(self.store), "search", prefix, limit=1, refresh_ttl=False):
                return prefix
        return candidates[0]

    async def _items(self, owner: str | None) -> tuple[builtins.list[Any], bool]:
        """The owner's items, and whether the list is complete."""
        prefix = await self.locate(owner)
        items, whole = await self._all_under(prefix)
        if owner is not None:
            # A namespace below the prefix may be another owner, whose items have the same keys.
            items = [i for i in items if i.namespace == prefix or self._layout.hit(i).owner == owner]
        return items, whole

    async def _all_under(self, prefix: Namespace) -> tuple[builtins.list[Any], bool]:
        # Ask for one large page. Small pages would shift during writes, and skip entries.
        search = functools.partial(self._run, native_of(self.store), "search", prefix, refresh_ttl=False)
        for limit in _LIMITS:
            try:
                items = builtins.list(await search(limit=limit))
                break
            except Exception:
                if limit == _LIMITS[-1]:
                    raise
        if limit != _LIMITS[0] and len(items) >= limit:
            return items, False  # A server with a cap returns nothing beyond it, even if more exist.
        # A store may give less than it was asked for.
        while items and (room := limit - len(items)) > 0:
            try:
                page = await search(limit=room, offset=len(items))
            except NotImplementedError:
                break
            if not page:
                break
            items += page[:room]
        if len(items) > MAX_ENTRIES:
            outlet.warn_once(f"a store holds over {MAX_ENTRIES:,} entries; only that many are listed")
        return items, len(items) < limit

    async def _run(self, store: Any, name: str, *args: Any, **kwargs: Any) -> Any:
        return await maybe_await(getattr(store, f"a{name}" if self.is_async else name)(*args, **kwargs))
