"""The database: its tables, its one writer at a time, and every query. No SQL lives elsewhere."""

from __future__ import annotations

from memobs.store.database import Database
from memobs.store.schema import ensure_schema

__all__ = ["Database", "open_database"]


def open_database(location: str, *, create: bool = False, patience: float = 30.0) -> Database:
    """Open a SQLite file or a PostgreSQL URL, and bring its tables up to date.

    *patience* is how many seconds to wait for another process that is writing.
    """
    db: Database
    if location.startswith("postgresql://"):
        from memobs.store.postgres import Postgres

        db = Postgres(location, patience)
    else:
        from memobs.store.sqlite import Sqlite

        db = Sqlite(location, patience, create)
    try:
        ensure_schema(db, create)
    except BaseException:
        db.close()
        raise
    return db
