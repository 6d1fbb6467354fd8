"""Proxies that wrap some of an object's methods in hooks. The object itself is never changed."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Mapping
from types import MethodType
from typing import TYPE_CHECKING, Any, TypeAlias

from memobs.capture.wrappers import Function
from memobs.integrations import instrument

if TYPE_CHECKING:
    ObjectProxy: TypeAlias = Any
else:
    from wrapt import ObjectProxy

Hook: TypeAlias = Callable[[Function], Function]
"""Takes a bound method, and returns the function to call in its place."""


class HookedProxy(ObjectProxy):  # type: ignore[misc]
    """Wraps each method named in *hooks* in its hook. *around* then wraps those and all public methods."""

    def __init__(self, native: Any, hooks: Mapping[str, Hook], around: Hook | None = None) -> None:
        super().__init__(native)
        self._self_around = around
        self._self_hooks = hooks
        self._self_cache: dict[str, tuple[Function, Function]] = {}

    def __getattr__(self, name: str) -> Any:
        # Looked up each time, so that a method which the application replaces later is the one that runs.
        value = getattr(self.__wrapped__, name)
        if name.startswith("_self_"):
            return value
        hook = self._self_hooks.get(name) if callable(value) else None
        around = self._self_around if hook or (inspect.ismethod(value) and name[0] != "_") else None
        if hook is None and around is None:
            return value
        cached = self._self_cache.get(name)
        if cached is None or cached[0] != value:
            observed = hook(value) if hook else value
            cached = self._self_cache[name] = value, around(observed) if around else observed
        return cached[1]


class ObservedProxy(HookedProxy):
    """What `instrument` returns. Its copies are observed too, and so is what a ``with`` block gets."""

    def __init__(
        self, native: Any, system: str, hooks: Mapping[str, Hook], around: Hook | None, namespace: Any
    ) -> None:
        super().__init__(native, hooks, around)
        self._self_system = system
        self._self_namespace = namespace

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __enter__(self) -> Any:
        return self._self_if_native(self.__wrapped__.__enter__())

    async def __aenter__(self) -> Any:
        return self._self_if_native(await self.__wrapped__.__aenter__())

    async def __aexit__(self, *exception: object) -> Any:
        return await self.__wrapped__.__aexit__(*exception)

    def __copy__(self) -> Any:
        return _restore(copy.copy(self.__wrapped__), self._self_system, self._self_namespace)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return _restore(copy.deepcopy(self.__wrapped__, memo), self._self_system, self._self_namespace)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return _restore, (self.__wrapped__, self._self_system, self._self_namespace)

    def _self_if_native(self, entered: Any) -> Any:
        return self if entered is self.__wrapped__ else entered


class CallableProxy(ObservedProxy):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        # Run with the proxy as `self`, so that what it calls of its own methods is observed too.
        call = inspect.getattr_static(type(self.__wrapped__), "__call__")
        return (MethodType(call, self) if inspect.isfunction(call) else self.__wrapped__)(*args, **kwargs)


def _restore(native: Any, system: str, namespace: Any) -> Any:
    return instrument(native, system, namespace=namespace)


def native_of(memory: Any) -> Any:
    """The original object behind a proxy. Any other object is returned as it is."""
    return memory.__wrapped__ if isinstance(memory, ObservedProxy) else memory


def system_of(memory: Any) -> str | None:
    """The system name under which *memory* is instrumented, or None if it is not instrumented."""
    system = getattr(memory, "_self_system", None)
    return system if isinstance(system, str) else None
