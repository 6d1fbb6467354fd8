"""Copying a SQLite store into PostgreSQL, in one transaction."""

from __future__ import annotations

from collections.abc import Callable
from hashlib import sha256

from memobs.core.errors import MemobsError, StoreError
from memobs.store.archive.files import Archive
from memobs.store.engines.database import Database, Lock
from memobs.store.schema.tables import metadata

_INCIDENTAL = (
    "running_processes",
    "memobs_state",
    "scheduled_jobs",
    "writer_receipts",
    "judged_systems",
    "finding_changes",
)
"""A process that only starts on a database, and records nothing, may leave rows in these."""


def migrate(
    source: Database, target: Database, copied: Callable[[int], None] | None = None
) -> dict[str, int]:
    """Give the rows copied by table, or nothing if the target has them already.

    A later run copies everything afresh if the source has changed, but never over the target's own data.
    """
    with source.exclusive(Lock.ARCHIVE), source.reading():
        counts, archive = row_counts(source), Archive(source)
        summary = _summary(source, counts)
        folder = str(archive.folder) if archive.files() else source.value("SELECT archive FROM memobs_state")
        with target.exclusive(Lock.ARCHIVE), target.writing():
            if target.value("SELECT copied FROM memobs_state") == summary:
                return {}
            _refuse_to_overwrite(source, target)
            for table in reversed(metadata.sorted_tables):
                target.execute(f"DELETE FROM {table.name}")
            for table in metadata.sorted_tables:
                columns = table.columns.keys()
                for rows in source.pages(f"SELECT {', '.join(columns)} FROM {table.name}"):
                    target.insert(table.name, columns, rows)
                    if copied:
                        copied(len(rows))
            if row_counts(target) != counts:
                raise StoreError(f"{target.name} did not keep every row that it was sent; nothing was copied")
            _continue_numbering(source, target)
            target.execute("UPDATE memobs_state SET copied = ?, archive = ?", [summary, folder])
    target.execute(f"ANALYZE {', '.join(counts)}")
    return counts


def row_counts(db: Database) -> dict[str, int]:
    return {name: db.value(f"SELECT count(*) FROM {name}") for name in sorted(metadata.tables)}


def _summary(db: Database, counts: dict[str, int]) -> str:
    """A value that changes with every batch of events, and whenever a table gains or loses rows."""
    state = db.query("SELECT database_id, revision FROM memobs_state")
    return sha256(repr([state, _data(counts)]).encode()).hexdigest()


def _data(counts: dict[str, int]) -> dict[str, int]:
    return {name: count for name, count in counts.items() if count and name not in _INCIDENTAL}


def _refuse_to_overwrite(source: Database, target: Database) -> None:
    counts = row_counts(target)
    ((id, copied),) = target.query("SELECT database_id, copied FROM memobs_state")
    if id != source.id and _data(counts):
        raise MemobsError(f"{target.name} holds another store's data; migrate to an empty database or schema")
    if id == source.id and copied != _summary(target, counts):
        raise MemobsError(
            f"{source.name} and {target.name} have both changed since the last copy, and cannot be merged; "
            "neither was touched"
        )


def _continue_numbering(source: Database, target: Database) -> None:
    # From SQLite's own counter, which remembers the numbers of rows that are now in the archive.
    highest = dict(source.query("SELECT name, seq FROM sqlite_sequence"))
    for name, table in metadata.tables.items():
        if (column := table.autoincrement_column) is not None:
            last = highest.get(name) or source.value(f"SELECT max({column.name}) FROM {name}") or 0
            target.query(
                "SELECT setval(pg_get_serial_sequence(?, ?), ?, false)", [name, column.name, last + 1]
            )
