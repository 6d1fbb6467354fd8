"""The memory systems that memobs knows, recognised without importing any of them."""

from __future__ import annotations

from importlib import import_module, metadata
from types import ModuleType
from typing import Any, NamedTuple, Protocol, cast

from memobs.integrations.adapter import Adapter


class Integration(Protocol):
    """What the module of each system defines."""

    def attach(self, native: Any, system: str) -> Any: ...

    def adapter(self, memory: Any) -> Adapter | None: ...


class Known(NamedTuple):
    name: str
    module: str
    package: str
    """Its makers' name for it on PyPI."""
    types: tuple[str, ...]
    """The classes that are attached to, as ``top-level package.Class``, or a module by its full name."""
    tested: dict[str, str]
    """What memobs sees, by tested version."""


class Support(NamedTuple):
    """What memobs can do with one system in this environment."""

    name: str
    package: str
    version: str | None
    """None when it is not installed."""
    tested: bool
    sees: str


_MEM0 = "recalls, inventory, ADD, UPDATE, DELETE, NOOP as duplicate or empty, unparsable replies, lost writes"

KNOWN = (
    Known("Mem0", "mem0", "mem0ai", ("mem0.Memory", "mem0.AsyncMemory"), {"1.0.11": _MEM0, "2.2.1": _MEM0}),
)


def integration_for(memory: object) -> Integration | None:
    # A proxy answers __class__ with that of what it wraps.
    names = {f"{cls.__module__.partition('.')[0]}.{cls.__name__}" for cls in memory.__class__.__mro__}
    if isinstance(memory, ModuleType):
        names.add(memory.__name__)
    module = next((known.module for known in KNOWN if not names.isdisjoint(known.types)), None)
    if module is None and isinstance(memory, Adapter) and not isinstance(memory, type):
        module = "custom"
    return None if module is None else cast(Integration, import_module(f"{__package__}.{module}"))


def support() -> list[Support]:
    """For each known system: whether it is installed, its version, and what memobs sees with it."""
    return [_support(known, version_of(known.package)) for known in KNOWN]


def version_of(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _support(known: Known, version: str | None) -> Support:
    sees = known.tested.get(version or "")
    if sees is not None:
        return Support(known.name, known.package, version, True, sees)
    sees = [*known.tested.values()][-1]
    if version is not None:
        sees += f" (as tested with {' and '.join(known.tested)}; what has moved since is recorded as unknown)"
    return Support(known.name, known.package, version, False, sees)
