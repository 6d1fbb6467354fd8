"""Reading recorded events and entries back."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from memobs.store.database import Database, Row
from memobs.store.entry import COLUMNS, Entry
from memobs.store.rows import DECISION_COLUMNS, OUTCOME_COLUMNS, TRACE_COLUMNS, Mark


class StoredHit(NamedTuple):
    """One retrieved memory. It has no id or text if it was unresolved or has been erased."""

    rank: int
    id: str | None
    owner: str | None
    text: str | None
    score: float | None
    tokens: int | None
    injected: bool
    stale: bool
    cross_owner: bool
    entry: int | None


class StoredTrace(NamedTuple):
    """A row of ``assemble_traces``, with its hits unpacked."""

    event_id: str
    occurred_at: int
    system: str
    owner: str | None
    turn: str | None
    conversation: str | None
    trace_id: str | None
    truncated: bool
    query: str | None
    status: str
    error: str | None
    latency: float | None
    assumed: bool
    retrieved: int
    injected: int
    tokens: int | None
    counter: str
    hits: list[StoredHit]
    stale: int
    cross_owner: int
    flat_scores: bool


class StoredDecision(NamedTuple):
    """A row of ``memory_decisions``."""

    event_id: str
    occurred_at: int
    system: str
    owner: str | None
    turn: str | None
    conversation: str | None
    trace_id: str | None
    truncated: bool
    op: str | None
    status: str
    cause: str | None
    reason: str | None
    evidence: str
    error: str | None
    latency: float | None
    memory_id: str | None
    entry: int | None
    text_after: str | None
    text_before: str | None
    digest: int | None
    replaces: list[str]
    scope: str | None
    kind: str | None
    echo: bool


class StoredOutcome(NamedTuple):
    """A row of ``turn_outcomes``."""

    event_id: str
    occurred_at: int
    system: str
    owner: str | None
    turn: str | None
    conversation: str | None
    trace_id: str | None
    truncated: bool
    success: bool | None
    answer: str | None


class StoredEntry(NamedTuple):
    """An entry as a person would ask about it."""

    system: str
    owner: str | None
    id: str
    text: str | None
    scope: str | None
    kind: str | None
    live: bool
    recall_count: int


E = TypeVar("E", StoredTrace, StoredDecision, StoredOutcome)

LATEST = "ORDER BY pk DESC LIMIT 1"
"""For a search by event id, which has no index: what people follow up is mostly recent."""

_FLAGS = frozenset({"truncated", "assumed", "flat_scores", "echo", "success"})
_IN_ORDER = "ORDER BY occurred_at, event_id"


def traces(db: Database, clause: str = _IN_ORDER, parameters: Row = ()) -> list[StoredTrace]:
    """*clause* follows the table's name. Like all SQL, it is for callers inside the store."""
    return unpack_traces(db, _rows(db, "assemble_traces", TRACE_COLUMNS, clause, parameters))


def decisions(db: Database, clause: str = _IN_ORDER, parameters: Row = ()) -> list[StoredDecision]:
    rows = _rows(db, "memory_decisions", DECISION_COLUMNS, clause, parameters)
    return [StoredDecision(**row | {"replaces": json.loads(row["replaces"] or "[]")}) for row in rows]


def outcomes(db: Database, clause: str = _IN_ORDER, parameters: Row = ()) -> list[StoredOutcome]:
    return [StoredOutcome(**row) for row in _rows(db, "turn_outcomes", OUTCOME_COLUMNS, clause, parameters)]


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


def unpack_traces(db: Database, rows: Sequence[dict[str, Any]]) -> list[StoredTrace]:
    packed = [json.loads(row["hits"]) for row in rows]
    wanted = list({(hit[0],) for hits in packed for hit in hits if hit[0] is not None})
    join = "CROSS JOIN memory_versions v CROSS JOIN memory_entries e WHERE v.pk = k0 AND e.pk = v.entry"
    known = {
        pk: rest
        for pk, *rest in db.select_for(wanted, ["v.pk", "e.id", "e.owner", "v.content", "e.pk"], join)
    }

    def unpack(rank: int, version: int, score: float | None, tokens: int | None, marks: int) -> StoredHit:
        id, owner, text, entry = known.get(version, (None,) * 4)
        injected, stale, foreign = (mark in Mark(marks) for mark in Mark)
        return StoredHit(rank, id, owner or None, text, score, tokens, injected, stale, foreign, entry)

    return [
        StoredTrace(**row)._replace(hits=[unpack(rank, *hit) for rank, hit in enumerate(hits, 1)])
        for row, hits in zip(rows, packed, strict=True)
    ]


def _rows(
    db: Database, table: str, columns: Sequence[str], clause: str, parameters: Row
) -> list[dict[str, Any]]:
    # SQLite has no booleans, and gives 0 and 1.
    return [
        {
            name: bool(value) if name in _FLAGS and value is not None else value
            for name, value in zip(columns, row, strict=True)
        }
        for row in db.query(f"SELECT {', '.join(columns)} FROM {table} {clause}", parameters)
    ]
