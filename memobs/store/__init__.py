"""The database: its tables, its one writer at a time, and every query. No SQL lives elsewhere."""

from __future__ import annotations

from memobs import forks
from memobs.store.database import Database
from memobs.store.schema import ensure_schema

__all__ = ["Database", "open_database"]


def open_database(
    location: str, *, create: bool = False, patience: float = 30.0, background: bool = False
) -> Database:
    """Open a SQLite file or a PostgreSQL URL, and bring its tables up to date.

    *patience* is how many seconds to wait for another process that is writing. A *background* connection
    is a thread's in the application, and may raise `StoreInterruptedError` when the application forks.
    """
    db: Database
    if location.startswith("postgresql://"):
        with forks.held_off():
            from memobs.store.postgres import Postgres

        db = Postgres(location, patience)
    else:
        with forks.held_off():
            from memobs.store.sqlite import Sqlite

        db = Sqlite(location, patience, create, background)
    try:
        ensure_schema(db, create)
    except BaseException:
        db.close()
        raise
    return db
