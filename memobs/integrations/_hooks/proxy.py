"""Standing in for an object, with some of its methods observed. The object itself is never changed."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from memobs.capture.wrappers import Function
from memobs.integrations._hooks.listing_lock import ListingLock
from memobs.integrations.proxy import _restore

if TYPE_CHECKING:
    ObjectProxy: TypeAlias = Any
else:
    from wrapt import ObjectProxy

Hook: TypeAlias = Callable[[Function], Function]
"""Makes the observed form of a bound method."""


class Hooked(ObjectProxy):  # type: ignore[misc]
    """Each method in *hooks* is wrapped in its hook, and then every public method in *around*."""

    def __init__(self, native: Any, hooks: Mapping[str, Hook], around: Hook | None = None) -> None:
        super().__init__(native)
        self._self_around = around
        self._self_hooks = hooks
        self._self_made: dict[str, tuple[Function, Function]] = {}

    def __getattr__(self, name: str) -> Any:
        # Looked up each time, so that a method which the application replaces later is the one that runs.
        value = getattr(self.__wrapped__, name)
        if name.startswith("_self_"):
            return value
        hook = self._self_hooks.get(name) if callable(value) else None
        around = self._self_around if hook or (inspect.ismethod(value) and name[0] != "_") else None
        if hook is None and around is None:
            return value
        made = self._self_made.get(name)
        if made is None or made[0] != value:
            observed = hook(value) if hook else value
            made = self._self_made[name] = value, around(observed) if around else observed
        return made[1]


class Observed(Hooked):
    """What `instrument` returns. Its copies are observed too, and so is what a ``with`` block gets."""

    def __init__(
        self,
        native: Any,
        system: str,
        hooks: Mapping[str, Hook],
        namespace: Any = None,
        gate: ListingLock | None = None,
    ) -> None:
        super().__init__(native, hooks, gate.around if gate else None)
        self._self_system = system
        self._self_namespace = namespace

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __enter__(self) -> Any:
        return self._self_or(self.__wrapped__.__enter__())

    async def __aenter__(self) -> Any:
        return self._self_or(await self.__wrapped__.__aenter__())

    async def __aexit__(self, *exception: object) -> Any:
        return await self.__wrapped__.__aexit__(*exception)

    def __copy__(self) -> Any:
        return _restore(copy.copy(self.__wrapped__), self._self_system, self._self_namespace)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return _restore(copy.deepcopy(self.__wrapped__, memo), self._self_system, self._self_namespace)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return _restore, (self.__wrapped__, self._self_system, self._self_namespace)

    def _self_or(self, entered: Any) -> Any:
        return self if entered is self.__wrapped__ else entered


def native_of(memory: Any) -> Any:
    return memory.__wrapped__ if isinstance(memory, Observed) else memory


def system_of(memory: Any) -> str | None:
    """The name that *memory* is instrumented under, if it is."""
    system = getattr(memory, "_self_system", None)
    return system if isinstance(system, str) else None
