"""Moving a database's events and its archive to ClickHouse, while recording goes on.

Each file of the archive is put back into the tables, in the transaction that takes it off the archive's
list. From there its rows are shipped like any others. So a run that is killed loses and repeats nothing.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from memobs.store.archive.engine import Duck, engine, explained, parquet, with_later_columns
from memobs.store.archive.files import Archive, File
from memobs.store.archive.views import EVENT_VIEWS
from memobs.store.engines.database import Database, to_json
from memobs.store.events import shipping
from memobs.store.events.interface import EventTables
from memobs.store.schema.rows import HitFlag, columns_of

_MARKS = " + ".join(f"{mark.value} * {str(mark.name).lower()}::INT" for mark in HitFlag)


def move_to_clickhouse(db: Database, address: str) -> Iterator[int]:
    """Yield the number of events that each step has moved."""
    archive = Archive(db)
    with explained("the archive"), archive.changing(), engine(frugal=True) as duck:
        yield from shipping.ship_all(db, address)
        for file in archive.files():
            if file.dataset != "hits":
                _restore(db, duck, archive, file)
                yield from shipping.ship_all(db, address)


def _restore(db: Database, duck: Duck, archive: Archive, file: File) -> None:
    (table,) = EVENT_VIEWS[file.dataset].tables
    source = with_later_columns(parquet([file.path]))
    columns = columns_of(table)
    converted = {"occurred_at": "epoch_us(occurred_at)", "hits": "NULL"}
    selected = ", ".join(converted.get(name, name) for name in columns)
    found = duck.execute(f"SELECT {selected} FROM {source} ORDER BY pk").fetchall()
    rows, used = [dict(zip(columns, row, strict=True)) for row in found], [file]
    if file.dataset == "traces":
        hits, their_files = _hits_of(duck, archive, file)
        used += their_files
        rows = [row | {"hits": to_json(hits[row["pk"]])} for row in rows]
    elif file.dataset == "decisions":
        rows = [row | {"replaces": to_json(row["replaces"]) if row["replaces"] else None} for row in rows]
    with db.writing(unhurried=True):
        EventTables(db).append(table, columns, [list(row.values()) for row in rows])
        archive.commit([], used)


def _hits_of(duck: Duck, archive: Archive, traces: File) -> tuple[defaultdict[int, list[Any]], list[File]]:
    """Give the packed hits by trace, and their file. A prune writes one for each file of traces."""
    hits: defaultdict[int, list[Any]] = defaultdict(list)
    theirs, used = f"trace IN (SELECT pk FROM {parquet([traces.path])})", []
    for file in (file for file in archive.files("hits") if file.day == traces.day):
        source = parquet([file.path])
        query = f"SELECT trace, version, score, tokens, {_MARKS} FROM {source} WHERE {theirs} ORDER BY rank"
        rows = duck.execute(query).fetchall()
        for trace, *hit in rows:
            hits[trace].append(hit)
        if rows or not duck.execute(f"FROM {source} LIMIT 1").fetchall():
            used.append(file)
    return hits, used
