"""Sampling write decisions, and keeping the marks that they are given."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from memobs.store.engines.conditions import Sql
from memobs.store.engines.database import Database, replacing
from memobs.store.read import history
from memobs.store.schema.rows import StoredDecision
from memobs.store.write.erasure_filter import erased_among

_COLUMNS = ("system", "event_id", "owner", "occurred_at", "op", "correct", "marked_at")
_ENTRY_TEXT = "SELECT max(content) FROM memory_versions v WHERE v.entry = d.entry"
_ITS_MARK = "SELECT 1 FROM audit_marks m WHERE m.system = d.system AND m.event_id = d.event_id"


class MarkCounts(NamedTuple):
    right: int = 0
    marked: int = 0


def unmarked(
    db: Database, op: str, system: str | None, since: int, without_causes: Collection[str], limit: int
) -> list[StoredDecision]:
    """Decisions of one op, drawn at random from those that have some text to judge by."""
    causes = Sql.among("coalesce(cause, '')", without_causes)
    where = Sql.all(
        [
            Sql("op = ? AND status = 'ok' AND occurred_at >= ?", op, since),
            Sql.given("system = ?", system),
            Sql(f"NOT {causes.text}", *causes.parameters),
            Sql(f"coalesce(text_after, text_before, reason, ({_ENTRY_TEXT})) IS NOT NULL"),
            Sql(f"NOT EXISTS ({_ITS_MARK})"),
        ]
    )
    drawn = f"SELECT pk FROM memory_decisions d WHERE {where.text} ORDER BY random() LIMIT ?"
    return history.decisions(db, f"WHERE pk IN ({drawn}) ORDER BY random()", [*where.parameters, limit])


def mark(db: Database, write: StoredDecision, correct: bool, now: int) -> None:
    """Mark a decision right or wrong, replacing any earlier mark."""
    row = (write.system, write.event_id, write.owner, write.occurred_at, write.op, correct, now)
    with db.writing():
        if not erased_among(db, [write.owner]):
            db.insert("audit_marks", _COLUMNS, [row], replacing(_COLUMNS[:2], _COLUMNS))


def mark_of(db: Database, write: StoredDecision) -> bool | None:
    correct = db.value(
        "SELECT correct FROM audit_marks WHERE system = ? AND event_id = ?", [write.system, write.event_id]
    )
    return None if correct is None else bool(correct)


def marks_by_op(db: Database, system: str, since: int) -> dict[str, MarkCounts]:
    rows = db.query(
        "SELECT op, count(CASE WHEN correct THEN 1 END), count(*) FROM audit_marks "
        "WHERE system = ? AND occurred_at >= ? GROUP BY op",
        [system, since],
    )
    return {op: MarkCounts(right, marked) for op, right, marked in rows}
