"""LangMem's store manager and tools. What they change is seen at the store, which is observed for them."""

from __future__ import annotations

import copy
import functools
from types import FunctionType
from typing import Any
from weakref import WeakValueDictionary

from langchain_core.tools import StructuredTool

from memobs.capture.calls import Call, RecallCall, Site
from memobs.capture.shapes import text_of
from memobs.capture.wrappers import wrap
from memobs.events import Decision
from memobs.integrations import langgraph
from memobs.integrations._hooks.observing import UNKNOWN, DeducedWrite, warn_moved
from memobs.integrations._hooks.proxy import system_of
from memobs.integrations._hooks.sync_async import resolved
from memobs.integrations.langgraph.namespaces import Layout, Namespace
from memobs.integrations.langgraph.store_adapter import StoreAdapter
from memobs.integrations.langmem.runs import ManagerRun, listening

_proxies: WeakValueDictionary[tuple[int, str], Any] = WeakValueDictionary()
"""So that a manager and two tools on one store list it once."""


def adapter(memory: Any) -> ManagerAdapter | None:
    return None if isinstance(memory, StructuredTool) else ManagerAdapter(memory)


def attach(memory: Any, system: str, namespace: Namespace | None = None) -> Any:
    stores = _Stores(system, namespace)
    # Copies, not proxies: a Runnable hands itself to whatever is built from it.
    observed = copy.copy(memory)
    if isinstance(memory, StructuredTool):
        for name in ("func", "coroutine"):
            if function := getattr(memory, name):
                setattr(observed, name, _observed_function(function, stores))
    else:
        if system_of(memory) is None:
            observed.__class__ = _observed_class(memory.__class__)
        observed._self_stores = stores
    vars(observed).update(_self_system=system, _self_namespace=namespace)
    return observed


class ManagerAdapter(StoreAdapter):
    """The owner fills every variable of the manager's namespace."""

    def __init__(self, manager: Any) -> None:
        super().__init__(manager.store, Layout(getattr(manager.store, "_self_namespace", None)))
        self._manager = manager

    def write(self, text: str, owner: str | None) -> Any:
        async def steps() -> None:
            invoke = self._manager.ainvoke if self.is_async else self._manager.invoke
            await resolved(invoke({"messages": [{"role": "user", "content": text}]}, self._config(owner)))

        return self.drive(steps())

    plant = StoreAdapter.write

    async def locate(self, owner: str | None) -> Namespace:
        return () if owner is None else tuple(self._manager.namespace(self._config(owner)))

    def _config(self, owner: str | None) -> dict[str, Any]:
        return {"configurable": dict.fromkeys(self._manager.namespace.vars.values(), owner)}


class _Stores:
    """Observes whichever store a manager or a tool turns out to use, unless it is observed already."""

    def __init__(self, system: str, namespace: Namespace | None) -> None:
        Layout(namespace)  # A bad template is refused now, not in the middle of a run.
        self.system, self._namespace = system, namespace
        self._held = None

    def observed(self, store: Any) -> Any:
        if store is None or system_of(store) is not None:
            return store
        proxy = _proxies.get((id(store), self.system))
        if proxy is None:
            proxy = _proxies[id(store), self.system] = langgraph.attach(store, self.system, self._namespace)
        self._held = proxy
        return proxy


@functools.cache
def _observed_class(base: Any) -> type:
    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        return ManagerRun(Site("LangMem's manager", args[0]._self_system), *args, **kwargs)

    body: dict[str, Any] = {
        name: wrap(listening(getattr(base, name)), begin) for name in ("invoke", "ainvoke")
    }
    if isinstance(getattr(base, "store", None), property):
        body["store"] = property(lambda manager: manager._self_stores.observed(base.store.fget(manager)))
    return type(base.__name__, (base,), {"__module__": base.__module__, **body})


def _observed_function(function: Any, stores: _Stores) -> Any:
    """A copy of a tool's function, in which LangMem's way of finding the store gives an observed one."""
    function = getattr(function, "_memobs_original", function)
    find = getattr(function, "__globals__", {}).get("_get_store")
    if find is None or "_get_store" not in function.__code__.co_names:
        site = Site(f"LangMem's {function.__name__}", stores.system)
        observed: Any = wrap(function, lambda args, kwargs: _blind_call(site, kwargs))
    else:
        names = function.__globals__ | {"_get_store": lambda *args: stores.observed(find(*args))}
        observed = FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)
        observed.__kwdefaults__ = function.__kwdefaults__
        functools.update_wrapper(observed, function)
    observed._memobs_original = function
    return observed


def _blind_call(site: Site, arguments: dict[str, Any]) -> Call:
    if "query" in arguments:
        return _BlindSearch(site, text_of(arguments["query"]), None)
    return _BlindWrite(site, text_of(arguments.get("content")), None)


class _BlindSearch(RecallCall):
    def take(self, result: Any) -> None:
        self.hits = [hit for recall in self.inner for hit in recall.hits]
        if not self.inner:
            self.unreadable = True
            warn_moved(self.site)


class _BlindWrite(DeducedWrite):
    """The tool's message is no evidence: it says "Deleted" of ids that never existed."""

    def deduce(self, failure: Decision | None) -> list[Decision]:
        if self.inner:
            return []
        warn_moved(self.site)
        return [failure or UNKNOWN]
