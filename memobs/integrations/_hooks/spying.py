"""Seeing the calls that a method makes to its object's parts, without changing the object.

The method runs on a twin, which shares every attribute with the real object, and wraps the named
parts in the spies of one call. No context variable is needed, which a thread pool would lose.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Mapping
from typing import Any

from memobs.capture import calls
from memobs.capture.wrappers import Function
from memobs.integrations._hooks.proxy import Hook, Hooked


def on_twin(native: Any, name: str, parts: tuple[str, ...]) -> Hook:
    """Run the method *name* with the ``spies`` of the current call around the methods of *parts*."""

    def twinned(method: Function) -> Function:
        spies: Mapping[str, Hook] | None = getattr(calls.current.get(), "spies", None)
        try:
            twin = _twin_class(native.__class__, parts)()
            twin.__dict__, twin._memobs_spies = native.__dict__, spies or {}
            return getattr(twin, name)  # type: ignore[no-any-return]
        except Exception:
            return method  # The call then sees nothing, and says so.

    def hook(method: Function) -> Function:
        def plain(*args: Any, **kwargs: Any) -> Any:
            return twinned(method)(*args, **kwargs)

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            return await twinned(method)(*args, **kwargs)

        return functools.wraps(method)(coroutine if inspect.iscoroutinefunction(method) else plain)

    return hook


@functools.cache
def _twin_class(base: type, parts: tuple[str, ...]) -> Any:
    def spied(name: str) -> property:
        def get(twin: Any) -> Any:
            part = vars(twin)[name] if name in vars(twin) else getattr(super(twin_class, twin), name)
            return Hooked(part, twin._memobs_spies)

        return property(get, lambda twin, value: vars(twin).__setitem__(name, value))

    # A twin owns nothing, so it sets nothing up and closes nothing.
    inert = {"__new__": object.__new__, "__init__": lambda twin: None, "__del__": lambda twin: None}
    body = {"__module__": base.__module__, "__slots__": ("_memobs_spies",), **inert}
    twin_class: Any = type(base.__name__, (base,), body | {name: spied(name) for name in parts})
    return twin_class
