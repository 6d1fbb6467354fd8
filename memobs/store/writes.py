"""Write decisions that meet a condition, from the live table and the archive together."""

from __future__ import annotations

from memobs.store import history
from memobs.store.archive import events as archived
from memobs.store.database import Database
from memobs.store.history import StoredDecision
from memobs.store.sql import Sql


def everywhere(db: Database, where: Sql, live_only: Sql | None = None) -> list[StoredDecision]:
    """Oldest first. DuckDB reads *where* too; *live_only* narrows the live rows in ways that it cannot."""
    live = Sql.all([where, live_only])
    return history.in_order(
        archived.decisions(db, where.text, where.parameters)
        + history.decisions(db, f"WHERE {live.text}", live.parameters)
    )


def find(db: Database, event_id: str, at: int | None = None) -> StoredDecision | None:
    """Knowing its time *at* saves a search through the live writes."""
    named = Sql("event_id = ?", event_id)
    where = Sql.all([named, Sql.given("occurred_at = ?", at)])
    live = history.decisions(db, f"WHERE {where.text} {history.LATEST}", where.parameters)
    return next(iter(live or archived.decisions(db, named.text, named.parameters)), None)
