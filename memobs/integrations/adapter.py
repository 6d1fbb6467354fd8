"""The protocol through which memobs drives a memory system."""

from __future__ import annotations

from typing import Any, Protocol, runtime_checkable


@runtime_checkable
class Adapter(Protocol):
    """What memobs needs of a memory system: three methods, each plain or ``async``.

    They may return entries in any shape that ``@memobs.recall`` reads.

    Three more methods are optional:

    - ``settle(timeout: float) -> bool``, if writes land after they return: wait until they all have.
    - ``delete(id: str, owner: str | None)``: remove one entry.
    - ``plant(text: str, owner: str | None)``: like `write`, but store *text* as it is, with no extraction.

    memobs never calls an adapter while the application is inside it, unless it has ``thread_safe = True``.
    A search may renew a time to live, so a scan makes none unless it has ``recall_is_read_only = True``.
    """

    def write(self, text: str, owner: str | None) -> Any:
        """Offer *text* to the memory. Return its decisions if it states them, and otherwise None.

        Return ``{"status": "buffered"}`` if the system holds the text back until more has been written.
        """

    def recall(self, query: str, owner: str | None, k: int) -> Any:
        """Search, and return at most *k* hits, best first."""

    def list(self, owner: str | None) -> Any:
        """Every entry of *owner*, or of everyone when it is None.

        Raise NotImplementedError for None if the system lists only one owner at a time.
        """


class Partial(list[Any]):
    """A listing that may have left entries out, so that nothing is concluded from an entry's absence."""
