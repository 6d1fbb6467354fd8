"""The rows of the event tables as Python values. Their fields are the columns that are written and read."""

from __future__ import annotations

from enum import IntFlag
from typing import NamedTuple


class HitFlag(IntFlag):
    """What is true of one hit in ``assemble_traces.hits``."""

    INJECTED = 1
    STALE = 2
    CROSS_OWNER = 4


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
    tags: dict[str, str]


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
    tags: dict[str, str]
    message: str | None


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
    tags: dict[str, str]


class StoredEntry(NamedTuple):
    """An entry with its current text, as `memobs.testing` shows it."""

    system: str
    owner: str | None
    id: str
    text: str | None
    scope: str | None
    kind: str | None
    live: bool
    recall_count: int


TRACE_COLUMNS = StoredTrace._fields
DECISION_COLUMNS = StoredDecision._fields
OUTCOME_COLUMNS = StoredOutcome._fields

TRACES, DECISIONS, OUTCOMES = "assemble_traces", "memory_decisions", "turn_outcomes"
EVENT_TABLES: dict[str, type[StoredTrace | StoredDecision | StoredOutcome]] = {
    TRACES: StoredTrace,
    DECISIONS: StoredDecision,
    OUTCOMES: StoredOutcome,
}


def columns_of(table: str) -> tuple[str, ...]:
    """Every column of an event table."""
    return ("pk", *EVENT_TABLES[table]._fields)
