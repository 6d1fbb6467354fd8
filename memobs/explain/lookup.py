"""Finding a turn, an entry or a write by its id, with a clear error if there is none."""

from __future__ import annotations

from memobs.core.errors import MemobsError
from memobs.store import (
    Database,
    EntryDetails,
    StoredDecision,
    StoredTurn,
    history,
    memories,
    stored_name,
    turns,
)

_NAMESAKES = 50


class NotFoundError(MemobsError):
    """The database holds no such thing."""


def turn(db: Database, id: str, owner: str | None = None) -> StoredTurn:
    found, stored_owner = turns.find(db, stored_name(db, id) or ""), stored_name(db, owner)
    if found and stored_owner:
        found = (
            found.of_owner(stored_owner)
            if not found.owners or any(e.owner == stored_owner for e in found.events)
            else None
        )
    if found is None:
        raise NotFoundError(f"there is no turn {id!r:.220}{_of(owner)}; `memobs turns` lists them")
    return found


def namesakes(
    db: Database, id: str, owner: str | None = None, system: str | None = None
) -> list[EntryDetails]:
    """The entries with this id. There is at least one, and more if owners or systems use the same ids."""
    found = memories.named(db, stored_name(db, id) or "", stored_name(db, owner), system, _NAMESAKES)
    if not found:
        raise NotFoundError(f"there is no memory {id!r:.220}{_of(owner)}; `memobs memories` lists them")
    return found


def write(db: Database, id: str, at: int | None = None) -> StoredDecision:
    found = history.find_decision(db, stored_name(db, id) or "", at)
    if found is None:
        raise NotFoundError(f"there is no write {id!r:.220}; `memobs why memory ID` shows those of a memory")
    return found


def _of(owner: str | None) -> str:
    return f" of owner {owner!r:.220}" if owner else ""
