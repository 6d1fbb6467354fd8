"""What golden sets are built from and checked against: recorded queries, and recorded entries."""

from __future__ import annotations

from memobs.store import history
from memobs.store.database import Database
from memobs.store.history import StoredEntry, StoredTrace


def recent_traces(db: Database, system: str | None, since: int, limit: int) -> list[StoredTrace]:
    """The newest searches that worked and whose query was kept, newest first."""
    of_system, parameters = ("AND system = ?", [system]) if system else ("", [])
    where = f"WHERE occurred_at >= ? AND status = 'ok' AND query IS NOT NULL {of_system}"
    return history.traces(
        db, f"{where} ORDER BY occurred_at DESC, event_id LIMIT ?", [since, *parameters, limit]
    )


def traces_of_turn(db: Database, turn: str) -> list[StoredTrace]:
    return history.traces(db, "WHERE turn = ? ORDER BY occurred_at, event_id", [turn])


def entries_open_to(db: Database, system: str, owner: str | None, limit: int) -> list[StoredEntry]:
    """An owner's entries and those that are nobody's, or with no owner everyone's. Removed ones too."""
    of_owner, parameters = ("AND e.owner IN (?, '')", [owner]) if owner else ("", [])
    clause = f"WHERE e.system = ? {of_owner} ORDER BY e.pk DESC LIMIT ?"
    return history.entries(db, clause, [system, *parameters, limit])


def was_listed(db: Database, system: str, owner: str | None) -> bool:
    """Whether the owner's entries were ever listed in full. If not, the store may hold others."""
    where = "system = ? AND owner IN (?, '') AND complete"
    return bool(db.query(f"SELECT 1 FROM memory_inventories WHERE {where} LIMIT 1", [system, owner or ""]))
