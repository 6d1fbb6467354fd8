"""A few ids that show what a finding is about."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

from memobs.store.engines.database import Database
from memobs.store.read import history
from memobs.store.schema.measures import MATURITY
from memobs.store.schema.rows import StoredTrace

SHOWN = 3
_LIVE = "live_since < {end} AND coalesce(removed_at, {end}) >= {end}"
_OPEN = "since < {end} AND coalesce(until, {end}) >= {end}"
_FOUND = f"pk IN (SELECT entry FROM entry_problems WHERE type = '%s' AND {_OPEN})"
_DECISIONS, _TRACES, _ENTRIES = "memory_decisions", "assemble_traces", "memory_entries"


class Example(NamedTuple):
    """The ids of one example. Those that its event lacks are None."""

    turn: str | None = None
    event: str | None = None
    memory: str | None = None
    case: str | None = None

    def __str__(self) -> str:
        ids = {
            "case": self.case,
            "memory": self.memory,
            "turn": self.turn,
            "event": None if self.turn else self.event,
        }
        return " in ".join(f"{kind} {id}" for kind, id in ids.items() if id)


class Sample(Enum):
    """A kind of record: its table, its condition, and the order that puts the most telling first."""

    STORED = _DECISIONS, "status = 'ok' AND op = 'ADD'"
    NOOP = _DECISIONS, "status = 'ok' AND op = 'NOOP'"
    WRITE = _DECISIONS, "status <> 'error'"
    FAILED = _DECISIONS, "(status = 'error' OR cause = 'unparsable')"
    LOST = _DECISIONS, "cause = 'lost'"
    PENDING = _DECISIONS, "status = 'pending'"
    DELETED = _DECISIONS, "status = 'ok' AND op = 'DELETE'"
    ECHO = _DECISIONS, "echo"

    LARGEST = _TRACES, "tokens IS NOT NULL", "tokens DESC"
    STALE = _TRACES, "stale > 0"
    CROSS_OWNER = _TRACES, "cross_owner > 0"
    EMPTY = _TRACES, "retrieved = 0"
    FLAT = _TRACES, "flat_scores"
    NOT_INJECTED = _TRACES, "status = 'ok' AND retrieved > 0 AND injected = 0"

    COPY = _ENTRIES, f"(duplicate AND {_LIVE} OR {_FOUND % 'duplicate'})", "pk DESC"
    OUTDATED = _ENTRIES, _FOUND % "contradiction", "recall_count DESC, pk"
    JUNK = _ENTRIES, _FOUND % "junk", "recall_count DESC, pk"
    SECRET = _ENTRIES, f"secret AND {_LIVE}", "pk DESC"
    VANISHED = _ENTRIES, "removal = 'unlisted' AND removed_at BETWEEN {start} AND {end}", "removed_at DESC"
    UNUSED = _ENTRIES, f"recall_count = 0 AND {_LIVE} AND live_since < {{end}} - {MATURITY}", "pk"

    def __init__(self, table: str, condition: str, order: str = "occurred_at DESC") -> None:
        self.table, self.condition, self.order = table, condition, order


def find(db: Database, sample: Sample, system: str, start: int, end: int) -> list[Example]:
    """Records from *start* up to *end*. There are none once the events have been pruned."""
    if sample.table == _ENTRIES:
        # The || keeps the planner from the index on system, by which it would read and sort every entry.
        rows = db.query(
            "SELECT id FROM memory_entries WHERE system || '' = ? "
            f"AND {sample.condition.format(start=start, end=end)} ORDER BY {sample.order} LIMIT ?",
            [system, SHOWN],
        )
        return [Example(memory=id) for (id,) in rows]
    clause = (
        f"WHERE occurred_at >= ? AND occurred_at < ? AND system = ? AND {sample.condition} "
        f"ORDER BY {sample.order} LIMIT ?"
    )
    parameters = [start, end, system, SHOWN]
    if sample.table == _DECISIONS:
        return [Example(d.turn, d.event_id, d.memory_id) for d in history.decisions(db, clause, parameters)]
    return [Example(t.turn, t.event_id, _culprit(sample, t)) for t in history.traces(db, clause, parameters)]


def _culprit(sample: Sample, trace: StoredTrace) -> str | None:
    for hit in trace.hits:
        if (sample is Sample.STALE and hit.stale and hit.injected) or (
            sample is Sample.CROSS_OWNER and hit.cross_owner
        ):
            return hit.id
    return None
