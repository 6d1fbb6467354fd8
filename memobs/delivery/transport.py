"""The interface between the writer thread and wherever its events go."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from memobs.core import forks
from memobs.core.events import Event
from memobs.core.settings import Settings

if TYPE_CHECKING:
    from memobs.records.types import Record


class Sent(NamedTuple):
    records: Sequence[Record]
    """Those that were new, from which spans are made."""
    lost: Counter[str]
    """The events that could not be stored and were dropped, by reason."""
    counted: int = 0
    """How many more were dropped, and are counted in the database already."""


class Transport(Protocol):
    can_hang: bool
    """Whether the other end can stop answering without an error, as a server can and a file cannot."""

    def send(self, events: Sequence[Event], lost: Mapping[str, int], waiting_since: int) -> Sent:
        """Store a batch, and the counts of events that were *lost* before it.

        After a `StoreError`, send the same batch again. It is stored only once.
        """

    def announce(self, running: bool) -> None:
        """Say that this process is running, or has ended. It raises `StoreError` rather than wait long."""

    def close(self) -> None:
        """Let go of the connection. The next batch opens another."""


def transport_for(settings: Settings, writer_id: str) -> Transport:
    # Imported only now, to keep the cost off the application's start-up and its own threads.
    if settings.endpoint:
        with forks.held_off():
            from memobs.delivery.to_agent import ToAgent

        return ToAgent(settings, writer_id)
    with forks.held_off():
        from memobs.delivery.to_database import ToDatabase

    return ToDatabase(settings, writer_id)
