"""The protocol through which memobs drives a memory system."""

from __future__ import annotations

from typing import Any, Protocol, runtime_checkable


@runtime_checkable
class Adapter(Protocol):
    """Three methods, each plain or ``async``. Memories are returned in any shape that `recall` reads.

    An adapter may also have ``settle(timeout: float) -> bool``, if writes land after they return.
    """

    def write(self, text: str, owner: str | None) -> Any:
        """Offer *text* to the memory. Return its decisions if it states them, and otherwise None."""

    def recall(self, query: str, owner: str | None, k: int) -> Any:
        """At most *k* memories, best first."""

    def list(self, owner: str | None) -> Any:
        """Every entry of *owner*, or of everyone when it is None."""
