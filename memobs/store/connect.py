"""Opening a database of either engine."""

from __future__ import annotations

from memobs.core import forks
from memobs.store.engines.database import Database
from memobs.store.schema.upgrade import ensure_schema


def open_database(
    location: str, *, create: bool = False, timeout: float = 30.0, background: bool = False
) -> Database:
    """Open a SQLite file or a PostgreSQL URL, and bring its tables up to date.

    *timeout* is how many seconds to wait for another process that is writing. A *background* connection
    is a thread's in the application, and may raise `StoreInterruptedError` when the application forks.
    """
    db: Database
    if location.startswith("postgresql://"):
        with forks.held_off():
            from memobs.store.engines.postgres import Postgres

        db = Postgres(location, timeout)
    else:
        with forks.held_off():
            from memobs.store.engines.sqlite import Sqlite

        db = Sqlite(location, timeout, create, background)
    try:
        ensure_schema(db, create)
    except BaseException:
        db.close()
        raise
    return db
