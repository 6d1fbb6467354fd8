"""Opening a database of either engine."""

from __future__ import annotations

from contextlib import suppress

from memobs.core import forks
from memobs.core.errors import StoreError
from memobs.core.settings import Settings
from memobs.store.engines.database import Database
from memobs.store.schema.upgrade import ensure_schema
from memobs.store.writer import Writer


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


def open_up_to_date(settings: Settings, create: bool = False) -> Database:
    """Open the database and fold what replicas have accepted, so that a reader sees all that came before."""
    db = open_database(settings.db, create=create)
    with suppress(StoreError):  # This user may only read, or a long erasure holds the lock.
        Writer(db, settings.max_hits).drain()
    return db
