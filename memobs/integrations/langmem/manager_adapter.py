"""The `Adapter` for LangMem's store manager."""

from __future__ import annotations

from typing import Any

from memobs.integrations.hooks.sync_async import maybe_await, sync_or_async
from memobs.integrations.langgraph.namespaces import Namespace
from memobs.integrations.langgraph.store_adapter import StoreAdapter


class ManagerAdapter(StoreAdapter):
    """Writes through the manager, with the owner as the value of every variable in its namespace."""

    def __init__(self, manager: Any) -> None:
        super().__init__(manager.store)
        self._manager = manager

    @sync_or_async
    async def write(self, text: str, owner: str | None) -> None:
        invoke = self._manager.ainvoke if self.is_async else self._manager.invoke
        await maybe_await(invoke({"messages": [{"role": "user", "content": text}]}, self._config(owner)))

    plant = StoreAdapter.write

    async def locate(self, owner: str | None) -> Namespace:
        return () if owner is None else tuple(self._manager.namespace(self._config(owner)))

    def _config(self, owner: str | None) -> dict[str, Any]:
        return {"configurable": dict.fromkeys(self._manager.namespace.vars.values(), owner)}
