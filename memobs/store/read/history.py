"""Reading recorded events and entries back."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from memobs.store.engines.conditions import Sql
from memobs.store.engines.database import Database, Row
from memobs.store.events.stores import Where, select
from memobs.store.read import archived
from memobs.store.read.hits import unpack_traces
from memobs.store.schema.entry import COLUMNS, Entry
from memobs.store.schema.rows import (
    DECISIONS,
    EVENT_TABLES,
    OUTCOMES,
    TRACES,
    StoredDecision,
    StoredEntry,
    StoredOutcome,
    StoredTrace,
)

E = TypeVar("E", StoredTrace, StoredDecision, StoredOutcome)

NEWEST = ("occurred_at DESC", "pk DESC")
LATEST = ("pk DESC",)
"""The order of a search by event id. That has no index, so the newest rows, the likeliest, are read first."""

_FLAGS = frozenset({"truncated", "assumed", "flat_scores", "echo", "success"})
_IN_ORDER = ("occurred_at", "event_id")
_ALL = Sql.all([])


def traces(
    db: Database, where: Where = _ALL, order: Sequence[str] = _IN_ORDER, limit: int | None = None
) -> list[StoredTrace]:
    """The live traces. Only the store may give a condition or an order."""
    return unpack_traces(db, _rows(db, TRACES, where, order, limit))


def decisions(
    db: Database, where: Where = _ALL, order: Sequence[str] = _IN_ORDER, limit: int | None = None
) -> list[StoredDecision]:
    rows = _rows(db, DECISIONS, where, order, limit)
    return [StoredDecision(**row | {"replaces": json.loads(row["replaces"] or "[]")}) for row in rows]


def outcomes(
    db: Database, where: Where = _ALL, order: Sequence[str] = _IN_ORDER, limit: int | None = None
) -> list[StoredOutcome]:
    return [StoredOutcome(**row) for row in _rows(db, OUTCOMES, where, order, limit)]


def entries(db: Database, clause: str = "ORDER BY e.pk", parameters: Row = ()) -> list[StoredEntry]:
    columns = ", ".join(f"e.{name}" for name in COLUMNS)
    source = "memory_entries e LEFT JOIN memory_versions v ON v.pk = e.version"
    found = []
    for text, *row in db.query(f"SELECT v.content, {columns} FROM {source} {clause}", parameters):
        e = Entry(*row)
        live = e.removed_at is None
        found.append(
            StoredEntry(e.system, e.owner or None, e.id, text, e.scope, e.kind, live, e.recall_count)
        )
    return found


def in_order(events: Iterable[E]) -> list[E]:
    return sorted(events, key=lambda event: (event.occurred_at, event.event_id))


def _rows(
    db: Database, table: str, where: Where, order: Sequence[str], limit: int | None
) -> list[dict[str, Any]]:
    columns = EVENT_TABLES[table]._fields
    rows = select(db, table, columns, where, order, limit)
    return [{name: _value(name, value) for name, value in zip(columns, row, strict=True)} for row in rows]


def _value(column: str, value: Any) -> Any:
    if column == "tags":
        return json.loads(value or "{}")
    return bool(value) if column in _FLAGS and value is not None else value  # SQLite gives 0 and 1.


def decisions_everywhere(
    db: Database, where: Sql, live_only: Callable[[str], Sql] = lambda dialect: _ALL
) -> list[StoredDecision]:
    """The live and the archived decisions that meet *where*, oldest first.

    DuckDB must be able to run *where*. *live_only* gives a further condition, for the live rows alone.
    """
    live = decisions(db, lambda dialect: Sql.all([where, live_only(dialect)]), ())
    return in_order(archived.decisions(db, where.text, where.parameters) + live)


def find_decision(db: Database, event_id: str, at: int | None = None) -> StoredDecision | None:
    """One decision, live or archived. Giving its time *at* makes the search quick."""
    named = Sql("event_id = ?", event_id)
    live = decisions(db, Sql.all([named, Sql.given("occurred_at = ?", at)]), LATEST, 1)
    return next(iter(live or archived.decisions(db, named.text, named.parameters)), None)


def recent_traces(db: Database, system: str | None, since: int, limit: int) -> list[StoredTrace]:
    """The newest searches that worked and whose query was kept, newest first."""
    kept = Sql("occurred_at >= ? AND status = 'ok' AND query IS NOT NULL", since)
    where = Sql.all([kept, Sql.given("system = ?", system or None)])
    return traces(db, where, ("occurred_at DESC", "event_id"), limit)


def traces_of_turn(db: Database, turn: str) -> list[StoredTrace]:
    return traces(db, Sql("turn = ?", turn))


def entries_open_to(db: Database, system: str, owner: str | None, limit: int) -> list[StoredEntry]:
    """An owner's entries and the shared ones, removed or not. With no owner, everyone's."""
    of_owner, parameters = ("AND e.owner IN (?, '')", [owner]) if owner else ("", [])
    clause = f"WHERE e.system = ? {of_owner} ORDER BY e.pk DESC LIMIT ?"
    return entries(db, clause, [system, *parameters, limit])


def was_listed(db: Database, system: str, owner: str | None) -> bool:
    """Whether the owner's entries were ever listed in full. If not, the store may hold others."""
    where = "system = ? AND owner IN (?, '') AND complete"
    return bool(db.query(f"SELECT 1 FROM memory_inventories WHERE {where} LIMIT 1", [system, owner or ""]))
