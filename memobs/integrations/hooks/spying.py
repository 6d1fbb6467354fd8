"""Spying on the calls that a method makes to its object's parts, such as Mem0's LLM and vector store.

The method runs on a stand-in: a shallow copy that shares its attributes with the real object, and hands
out the named parts wrapped in the spies of one call. The real object is not changed. The spies travel
with the stand-in, because a context variable would be lost when the method uses a thread pool.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from types import MethodType
from typing import Any, TypeAlias

from memobs.capture import calls
from memobs.capture.shapes import failure_of
from memobs.capture.wrappers import Function
from memobs.core.events import Failure
from memobs.integrations.hooks.proxy import Hook, HookedProxy
from memobs.integrations.hooks.sync_async import wrap_method

Parts: TypeAlias = tuple[str, ...]
"""The names of an object's attributes, such as ``("llm", "vector_store")``."""


def with_spies(method: Function, native: Any, name: str, parts: Parts) -> Function:
    """*method*, which is ``native.name``, run with spies on *parts*.

    The current call supplies them as ``spies``: a hook for each method of a part that it wants to see.
    """

    def spied() -> Function:
        spies: Mapping[str, Hook] | None = getattr(calls.current.get(), "spies", None)
        try:
            if hasattr(native, "__pydantic_private__"):  # Its attributes are not in a dict to be shared.
                return MethodType(getattr(native, name).__func__, _WithSpiedParts(native, parts, spies or {}))
            stand_in = _stand_in_class(native.__class__, parts)()
            stand_in.__dict__, stand_in._memobs_spies = native.__dict__, spies or {}
            return getattr(stand_in, name)  # type: ignore[no-any-return]
        except Exception:
            return method  # It runs without spies, and the call warns that it saw nothing.

    return wrap_method(method, lambda *args, **kwargs: spied()(*args, **kwargs))


def noting(note: Callable[..., None], failed: Callable[[], None], method: Function) -> Function:
    """*method*, telling *note* of each call: its result, its `Failure` or None, and then its arguments.

    If *note* raises, *failed* is called, and the method's caller notices nothing.
    """

    def notify(result: Any, error: Failure | None, args: Any, kwargs: Any) -> None:
        try:
            note(result, error, *args, **kwargs)
        except Exception:
            failed()

    def spy(*args: Any, **kwargs: Any) -> Any:
        try:
            result = method(*args, **kwargs)
        except Exception as error:
            notify(None, failure_of(error), args, kwargs)
            raise
        notify(result, None, args, kwargs)
        return result

    return spy


class _WithSpiedParts:
    """A stand-in for one method that only reads its object, and uses the parts itself."""

    def __init__(self, native: Any, parts: Parts, spies: Mapping[str, Hook]) -> None:
        self._memobs = native, parts, spies

    def __getattr__(self, name: str) -> Any:
        native, parts, spies = self._memobs
        return HookedProxy(getattr(native, name), spies) if name in parts else getattr(native, name)


@functools.cache
def _stand_in_class(base: type, parts: Parts) -> Any:
    def spied_part(name: str) -> property:
        def get(stand_in: Any) -> Any:
            part = vars(stand_in)[name] if name in vars(stand_in) else getattr(super(cls, stand_in), name)
            return HookedProxy(part, stand_in._memobs_spies)

        return property(get, lambda stand_in, value: vars(stand_in).__setitem__(name, value))

    # The real object owns the resources, so a stand-in must neither open nor close any.
    inert = {"__new__": object.__new__, "__init__": lambda self: None, "__del__": lambda self: None}
    body = {"__module__": base.__module__, "__slots__": ("_memobs_spies",), **inert}
    cls: Any = type(base.__name__, (base,), body | {name: spied_part(name) for name in parts})
    return cls
