"""The integration for LangMem's store manager and tools. It observes the LangGraph store that they use."""

from __future__ import annotations

import copy
import functools
from typing import Any
from weakref import WeakValueDictionary

from langchain_core.tools import StructuredTool

from memobs.capture.calls import Call, Site
from memobs.capture.wrappers import wrap
from memobs.integrations import langgraph
from memobs.integrations.hooks.proxy import system_of
from memobs.integrations.hooks.sync_async import wrap_method
from memobs.integrations.langgraph.namespaces import Namespace, NamespaceLayout
from memobs.integrations.langmem.manager_adapter import ManagerAdapter
from memobs.integrations.langmem.runs import ManagerRun, listening
from memobs.integrations.langmem.tools import observe_function

_proxies: WeakValueDictionary[tuple[int, str], Any] = WeakValueDictionary()
"""The proxy for each store and system name. A manager and tools share it, so the store is listed once."""


def adapter(memory: Any) -> ManagerAdapter | None:
    return None if isinstance(memory, StructuredTool) else ManagerAdapter(memory)


def attach(memory: Any, system: str, namespace: Namespace | None = None) -> Any:
    stores = _StoreProxies(system, namespace)
    # A proxy would be bypassed, because a Runnable passes its own `self` to the chains built from it.
    observed = copy.copy(memory)
    if isinstance(memory, StructuredTool):
        for name in ("func", "coroutine"):
            if function := getattr(memory, name):
                setattr(observed, name, observe_function(function, system, stores.observed))
    else:
        if system_of(memory) is None:
            observed.__class__ = _observed_class(memory.__class__)
        observed._self_stores = stores
    vars(observed).update(_self_system=system, _self_namespace=namespace)
    return observed


class _StoreProxies:
    """Observes whichever store a manager or a tool turns out to use, unless it is observed already."""

    def __init__(self, system: str, namespace: Namespace | None) -> None:
        NamespaceLayout(namespace)  # A bad template is refused now, not in the middle of a run.
        self._system, self._namespace = system, namespace
        self._held = None

    def observed(self, store: Any) -> Any:
        if store is None or system_of(store) is not None:
            return store
        proxy = _proxies.get((id(store), self._system))
        if proxy is None:
            proxy = _proxies[id(store), self._system] = langgraph.attach(store, self._system, self._namespace)
        self._held = proxy  # `_proxies` holds it only weakly.
        return proxy


@functools.cache
def _observed_class(base: Any) -> type:
    """A subclass of the manager's class, whose runs and store are observed."""

    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        return ManagerRun(Site("LangMem's manager", args[0]._self_system), *args, **kwargs)

    body: dict[str, Any] = {}
    for name in ("invoke", "ainvoke"):
        method = getattr(base, name)
        body[name] = wrap(wrap_method(method, method, listening), begin)
    if isinstance(getattr(base, "store", None), property):
        body["store"] = property(lambda manager: manager._self_stores.observed(base.store.fget(manager)))
    return type(base.__name__, (base,), {"__module__": base.__module__, **body})
