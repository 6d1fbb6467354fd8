"""Reading archived events back, as the same values that `history` gives for live ones.

Call these inside the `Database.reading` of the live query, so that an event being pruned is found once.
DuckDB is loaded only if there is an archive.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from memobs.core.clock import DAY
from memobs.store.engines.conditions import Sql
from memobs.store.engines.database import Database, Row
from memobs.store.read.hits import unpack_traces
from memobs.store.schema.rows import (
    DECISION_COLUMNS,
    OUTCOME_COLUMNS,
    TRACE_COLUMNS,
    HitFlag,
    StoredDecision,
    StoredOutcome,
    StoredTrace,
)

if TYPE_CHECKING:
    from memobs.store.archive.files import Archive, File


class Archived(NamedTuple):
    """The archived events of one turn. Each list is oldest first."""

    traces: list[StoredTrace]
    decisions: list[StoredDecision]
    outcomes: list[StoredOutcome]


def of_turn(db: Database, turn: str) -> Archived:
    match = "turn = ?", [turn]
    outcomes = [
        StoredOutcome(**row) for row in _rows(_archive(db).files("outcomes"), OUTCOME_COLUMNS, *match)
    ]
    return Archived(traces(db, *match), decisions(db, *match), outcomes)


def decisions(db: Database, where: str, parameters: Row) -> list[StoredDecision]:
    """*where* is a condition on the view ``decisions``."""
    rows = _rows(_archive(db).files("decisions"), DECISION_COLUMNS, where, parameters)
    return [StoredDecision(**row) for row in rows]


def traces(db: Database, where: str, parameters: Row) -> list[StoredTrace]:
    """*where* is a condition on the view ``traces``."""
    archive = _archive(db)
    rows = _rows(archive.files("traces"), ["pk", *set(TRACE_COLUMNS) - {"hits"}], where, parameters)
    days = {row["occurred_at"] // DAY * DAY for row in rows}
    files = [file for file in archive.files("hits") if file.day in days]
    marks = {str(mark.name).lower(): mark.value for mark in HitFlag}
    packed = defaultdict(list)
    theirs = Sql.among("trace", [row["pk"] for row in rows])
    columns = ["trace", "version", "score", "tokens", *marks]
    for hit in _rows(files, columns, theirs.text, theirs.parameters, order="rank"):
        marked = sum(value for name, value in marks.items() if hit[name])
        packed[hit["trace"]].append([hit["version"], hit["score"], hit["tokens"], marked])
    for row in rows:
        row["hits"] = json.dumps(packed[row.pop("pk")])
    return unpack_traces(db, rows)


def _archive(db: Database) -> Archive:
    from memobs.store.archive.files import Archive  # memobs-sdk has no archive.

    return Archive(db)


def _rows(
    files: Sequence[File],
    columns: Sequence[str],
    where: str,
    parameters: Row,
    order: str = "occurred_at, event_id",
) -> list[dict[str, Any]]:
    if not files:
        return []
    from memobs.store.archive.engine import engine, explained, parquet, with_later_columns

    values = ", ".join("epoch_us(occurred_at)" if name == "occurred_at" else name for name in columns)
    source = with_later_columns(parquet(file.path for file in files))
    with explained("the archive"), engine() as duck:
        found = duck.execute(f"SELECT {values} FROM {source} WHERE {where} ORDER BY {order}", parameters)
        rows = [dict(zip(columns, row, strict=True)) for row in found.fetchall()]
    return [row | {"tags": json.loads(row["tags"] or "{}")} for row in rows] if "tags" in columns else rows
