"""Blanking what events with no owner say of an erased one, as the searches behind an MCP server do."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import Any

from memobs.store.archive.engine import Duck, load, parquet
from memobs.store.archive.files import File
from memobs.store.engines.conditions import Sql
from memobs.store.engines.database import PAGE, Database
from memobs.store.events.interface import EventStore, EventTables
from memobs.store.schema.rows import DECISIONS, TRACES
from memobs.store.write.erasure_filter import naming_the_erased

TEXTS = {"traces": ("query", "error"), "decisions": ("error",)}
"""For each set of the archive, the columns that are blanked."""


def blank_rows(db: Database, store: EventStore) -> int:
    """Blank the texts of those that name an erased owner or found their entries, and give their number."""
    count = 0
    for table, texts, more in ((TRACES, TEXTS["traces"], ["hits"]), (DECISIONS, TEXTS["decisions"], [])):
        for rows in _ownerless(store, table, texts, more):
            numbers = _naming(db, [row[: 1 + len(texts)] for row in rows]) | (
                _finding(db, rows) if more else set()
            )
            with db.writing() if isinstance(store, EventTables) else nullcontext():
                for column in texts if numbers else ():
                    store.update(table, column, None, Sql.among("pk", sorted(numbers)))
            count += len(numbers)
    return count


def load_archived(db: Database, duck: Duck, files: Sequence[File]) -> None:
    """Make a table ``mentions`` of the archived rows to blank. It needs the table ``their_entries``."""
    found: list[tuple[str, int]] = []
    for file in files:
        source = f"{parquet([file.path])} WHERE owner IS NULL"
        if file.dataset == "hits":
            theirs = f"SELECT DISTINCT 'traces', trace FROM {source} AND entry IN (FROM their_entries)"
            found += duck.execute(theirs).fetchall()
        elif file.dataset in TEXTS:
            duck.execute(f"SELECT pk, {', '.join(TEXTS[file.dataset])} FROM {source}")
            while rows := duck.fetchmany(PAGE):
                found += [(file.dataset, pk) for pk in _naming(db, rows)]
    load(duck, "mentions", {"dataset": "VARCHAR", "pk": "BIGINT"}, [found])


def _ownerless(store: EventStore, table: str, texts: Sequence[str], more: list[str]) -> Iterator[list[Any]]:
    last, has_text = 0, " OR ".join(f"{column} IS NOT NULL" for column in texts)
    while rows := store.select(
        table, ["pk", *texts, *more], Sql(f"owner IS NULL AND ({has_text}) AND pk > ?", last), ["pk"], PAGE
    ):
        yield rows
        last = rows[-1][0]


def _naming(db: Database, rows: Sequence[Any]) -> set[int]:
    naming = naming_the_erased(db, (text for _, *texts in rows for text in texts))
    return {pk for pk, *texts in rows if not naming.isdisjoint(texts)}


def _finding(db: Database, traces: Sequence[Any]) -> set[int]:
    """The traces with a hit whose text is gone, which only an erasure does."""
    hits = [(pk, hit[0]) for pk, *_, packed in traces for hit in json.loads(packed) if hit[0]]
    gone = "WHERE NOT EXISTS (SELECT 1 FROM memory_versions WHERE pk = k1)"
    return {pk for (pk,) in db.select_for(hits, ["k0"], gone)}
