"""Driving a LangGraph store as an adapter."""

from __future__ import annotations

import builtins
import uuid
from collections.abc import Coroutine
from typing import Any

from langgraph.store.base.batch import AsyncBatchedBaseStore

from memobs.errors import MemobsError
from memobs.events import Hit
from memobs.integrations.listing import MAX_ENTRIES
from memobs.integrations.loops import at_once, resolved
from memobs.integrations.namespaces import Layout, Namespace
from memobs.integrations.proxy import native_of


class StoreAdapter:
    """Its methods return awaitables if the store lives on an event loop."""

    def __init__(self, store: Any, layout: Layout) -> None:
        self.store, self._layout = store, layout
        self.is_async = isinstance(store, AsyncBatchedBaseStore)

    def write(self, text: str, owner: str | None) -> Any:
        async def steps() -> None:
            if owner is None:
                raise MemobsError("a LangGraph store needs an owner to write under")
            await self._run(self.store, "put", await self.locate(owner), uuid.uuid4().hex, {"content": text})

        return self.drive(steps())

    def recall(self, query: str, owner: str | None, k: int) -> Any:
        async def steps() -> builtins.list[Hit]:
            prefix = await self.locate(owner)
            items = await self._run(self.store, "search", prefix, query=query, limit=k, refresh_ttl=False)
            return [self._layout.hit(item) for item in items]

        return self.drive(steps())

    def list(self, owner: str | None) -> Any:
        async def steps() -> builtins.list[Hit]:
            return [self._layout.hit(item) for item in await self._items(owner)]

        return self.drive(steps())

    def delete(self, id: str, owner: str | None) -> Any:
        async def steps() -> None:
            for item in await self._items(owner):
                if self._layout.hit(item).id == id:
                    await self._run(self.store, "delete", item.namespace, item.key)

        return self.drive(steps())

    def drive(self, steps: Coroutine[Any, Any, Any]) -> Any:
        return steps if self.is_async else at_once(steps)

    async def locate(self, owner: str | None) -> Namespace:
        if owner is None:
            return ()
        candidates = self._layout.candidates(owner)
        for prefix in candidates:
            if await self._run(native_of(self.store), "search", prefix, limit=1, refresh_ttl=False):
                return prefix
        return candidates[0]

    async def _items(self, owner: str | None) -> builtins.list[Any]:
        # One large page is one snapshot. Small ones would shift under writes, and skip entries.
        prefix, store = await self.locate(owner), native_of(self.store)
        items: builtins.list[Any] = []
        while limit := MAX_ENTRIES + 1 - len(items):
            page = await self._run(store, "search", prefix, limit=limit, offset=len(items), refresh_ttl=False)
            if not page:
                break
            items += page[:limit]
        if len(items) > MAX_ENTRIES or owner is None:
            return items  # A listing that was cut short must still be seen to be.
        # A namespace below the prefix may be an owner by itself, with keys of the same names.
        return [item for item in items if item.namespace == prefix or self._layout.hit(item).owner == owner]

    async def _run(self, store: Any, name: str, *args: Any, **kwargs: Any) -> Any:
        return await resolved(getattr(store, f"a{name}" if self.is_async else name)(*args, **kwargs))
