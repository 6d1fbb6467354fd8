"""Attaching to memory systems: the adapter protocol, and one module per system."""

from __future__ import annotations

from typing import Any, TypeVar, cast

from memobs import settings
from memobs.capture.shapes import name_of
from memobs.errors import MemobsError
from memobs.events import DEFAULT_SYSTEM
from memobs.integrations.adapter import Adapter, Partial

__all__ = ["Adapter", "Partial", "adapter_for", "instrument"]

T = TypeVar("T")


def instrument(memory: T, system: str | None = None) -> T:
    """Observe a memory system that memobs knows, or an `Adapter`. Use what is returned in its place.

    *system* names it in the curves; give each separate store a name of its own. Raises `MemobsError`
    for anything that memobs cannot attach to.
    """
    if settings.disabled():
        return memory
    from memobs.integrations import proxy, systems

    name, native = name_of(system), cast(Any, memory)
    if isinstance(native, proxy.Observed):
        if name in (None, native._self_system):
            return memory
        native = native.__wrapped__
    integration = systems.integration_for(native)
    if integration is None:
        what = f"the class {native.__name__}" if isinstance(native, type) else f"a {type(native).__name__}"
        raise MemobsError(
            f"memobs.instrument cannot attach to {what}. It takes an instance from "
            f"{', '.join(known.name for known in systems.KNOWN)}, or an adapter with the methods write, "
            "recall and list; for your own functions, use @memobs.recall and @memobs.decision"
        )
    return cast(T, integration.attach(native, name or DEFAULT_SYSTEM))


def adapter_for(memory: object) -> Adapter | None:
    """An adapter that drives *memory*, or None if it is neither an adapter nor a system that memobs knows.

    If *memory* is instrumented, what the adapter does with it is recorded.
    """
    from memobs.integrations import systems

    integration = systems.integration_for(memory)
    return None if integration is None else integration.adapter(memory)
