"""The integration for LangGraph's stores: any ``BaseStore``.

LangGraph is imported on first use, so that exported items can be read through `namespaces` without it.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from memobs.capture.wrappers import Function
from memobs.integrations.hooks.observing import Observer
from memobs.integrations.hooks.proxy import Hook
from memobs.integrations.hooks.sync_async import wrap_method
from memobs.integrations.langgraph.namespaces import Namespace, NamespaceLayout

if TYPE_CHECKING:
    from memobs.integrations.langgraph.store_adapter import StoreAdapter


def adapter(store: Any, layout: NamespaceLayout | None = None) -> StoreAdapter:
    from memobs.integrations.langgraph.store_adapter import StoreAdapter

    return StoreAdapter(store, layout)


def attach(store: Any, system: str, namespace: Namespace | None = None) -> Any:
    from memobs.integrations.langgraph.store_calls import StoreCalls

    layout = NamespaceLayout(namespace)
    driver = adapter(store, layout)
    observer = Observer(store, system, "LangGraph's ", driver.list, driver.is_async)
    observer.tracked.loop = getattr(store, "_loop", None)
    last_put: dict[tuple[Namespace, str], int] = {}
    for prefix in ("", "a"):  # Each method has an async form, such as ``aput``.
        batch = f"{prefix}batch"
        start = StoreCalls(layout, batch, last_put)
        observer.observe(f"{prefix}search", start.search)
        observer.observe(f"{prefix}get", start.get)
        observer.observe(f"{prefix}put", start.put, reads=True)
        observer.observe(f"{prefix}delete", start.delete, "delete", reads=True)
        observer.observe(batch, start.batch, reads=True)
        observer.hooks[batch] = _with_listed_ops(observer.hooks[batch])
    return observer.proxy(namespace)


def _with_listed_ops(hook: Hook) -> Hook:
    """*hook*, given the operations as a list: memobs and the store cannot both read one generator."""

    def call(observed: Function, /, ops: Any, *args: Any, **kwargs: Any) -> Any:
        listed = list(ops) if isinstance(ops, Iterable) and not isinstance(ops, list | tuple) else ops
        return observed(listed, *args, **kwargs)

    return lambda method: wrap_method(method, functools.partial(call, hook(method)))
