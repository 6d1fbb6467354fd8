"""How much of the database a transaction has to itself, and where its new numbers come from."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

_BLOCK = 1_000


class BeyondShareError(Exception):
    """A batch reaches further than its transaction may write. It must be stored by a writer who is alone."""


class Share(Protocol):
    """Some owners, whose rows one transaction writes while others write those of the rest."""

    def require(self, system: str, owner: str) -> None:
        """Raises `BeyondShareError` if the owner is not one of them."""

    def reserve(self, column: str, count: int) -> int:
        """Raise a counter in ``memobs_state`` at once, outside the transaction, and give its new value."""


class Numbers:
    """Hands out the numbers of new entries, or of new versions. *last* is the highest that is in use."""

    def __init__(self, last: int, reserve: Callable[[int], int] | None = None) -> None:
        self.last = self.reserved = last
        self._reserve = reserve

    def take(self) -> int:
        if self._reserve and self.last == self.reserved:
            self.reserved = self._reserve(_BLOCK)
            self.last = self.reserved - _BLOCK
        self.last += 1
        return self.last
