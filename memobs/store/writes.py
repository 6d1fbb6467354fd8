"""Write decisions that meet a condition, from the live table and the archive together."""

from __future__ import annotations

from memobs.store import history
from memobs.store.archive.files import Archive
from memobs.store.database import Database
from memobs.store.history import StoredDecision
from memobs.store.rows import DECISION_COLUMNS
from memobs.store.sql import Sql


def everywhere(db: Database, where: Sql, live_only: Sql | None = None) -> list[StoredDecision]:
    """Oldest first. DuckDB reads *where* too; *live_only* narrows the live rows in ways that it cannot."""
    live = Sql.all([where, live_only])
    return history.in_order(
        _archived(db, where) + history.decisions(db, f"WHERE {live.text}", live.parameters)
    )


def find(db: Database, event_id: str, at: int | None = None) -> StoredDecision | None:
    """Knowing its time *at* saves a search through the live writes."""
    named = Sql("event_id = ?", event_id)
    where = Sql.all([named, Sql.given("occurred_at = ?", at)])
    live = history.decisions(db, f"WHERE {where.text} {history.LATEST}", where.parameters)
    return next(iter(live or _archived(db, named)), None)


def _archived(db: Database, where: Sql) -> list[StoredDecision]:
    files = Archive(db).files("decisions")
    if not files:
        return []
    from memobs.store.archive.engine import engine, explained, parquet

    columns = ", ".join(DECISION_COLUMNS).replace("occurred_at", "epoch_us(occurred_at)")
    with explained("the archive"), engine() as duck:
        source = parquet(file.path for file in files)
        rows = duck.execute(f"SELECT {columns} FROM {source} WHERE {where.text}", where.parameters).fetchall()
    return [StoredDecision(*row) for row in rows]
