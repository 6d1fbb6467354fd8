"""Moving old events from the tables into the archive."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from memobs.clock import DAY
from memobs.errors import StoreError
from memobs.store.archive.engine import Duck, engine, explained
from memobs.store.archive.files import Archive, File
from memobs.store.archive.views import EVENT_VIEWS, copy_table, unpack_hits
from memobs.store.engines.database import Database
from memobs.store.write.batch import forget_old_writers
from memobs.store.write.erasure_filter import EVENT_TABLES

FILE_ROWS = 50_000
"""Events in one file. It bounds the memory used, and how long writers wait for one delete."""


class Pruned(NamedTuple):
    rows: Counter[str]
    """By table."""
    files: int
    bytes: int
    folder: Path


def prune(
    db: Database, before: int, folder: str | None = None, moved: Callable[[int], None] | None = None
) -> Pruned:
    """Archive the events from before a time. *moved* is told the number of rows at each step."""
    archive = Archive(db, folder)
    rows: Counter[str] = Counter()
    files: list[File] = []
    with explained(archive.folder), archive.changing(), engine(frugal=True) as duck:
        archive.create()
        for table in EVENT_TABLES:
            oldest = f"SELECT min(occurred_at) FROM {table} WHERE occurred_at < ?"
            while (at := db.value(oldest, [before])) is not None:
                day = at - at % DAY
                count, written = _move(db, duck, archive, table, day, min(day + DAY, before))
                rows[table] += count
                files += written
                if moved:
                    moved(count)
        forget_old_writers(db)
        return Pruned(rows, len(files), sum(file.path.stat().st_size for file in files), archive.folder)


def count_older(db: Database, before: int) -> int:
    return sum(db.value(f"SELECT count(*) FROM {t} WHERE occurred_at < ?", [before]) for t in EVENT_TABLES)


def _move(
    db: Database, duck: Duck, archive: Archive, table: str, day: int, end: int
) -> tuple[int, list[File]]:
    views = {name: view for name, view in EVENT_VIEWS.items() if table in view.tables}
    with db.reading():
        clause = f"WHERE occurred_at >= ? AND occurred_at < ? ORDER BY occurred_at LIMIT {FILE_ROWS}"
        copy_table(duck, db, table, clause, [day, end])
        if "hits" in views:
            unpack_hits(duck, db)
    written = [archive.write(duck, name, day, view.select) for name, view in views.items()]
    keys = [pk for (pk,) in duck.execute(f"SELECT pk FROM live.{table}").fetchall()]
    with db.writing():
        if db.delete(table, "pk", keys) != len(keys):
            raise StoreError(
                f"another process deleted rows of {db.name} while they were pruned; run it again"
            )
        archive.commit(written)
    return len(keys), written
