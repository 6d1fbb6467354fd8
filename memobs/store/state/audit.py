"""Sampling write decisions, and keeping the marks that they are given."""

from __future__ import annotations

import random
from collections.abc import Collection
from typing import NamedTuple

from memobs.store.engines.conditions import Sql
from memobs.store.engines.database import Database, replacing
from memobs.store.read import history
from memobs.store.schema.rows import StoredDecision
from memobs.store.write.erasure_filter import erased_among

_COLUMNS = ("system", "event_id", "owner", "occurred_at", "op", "correct", "marked_at")
_PRIME = 2**31 - 1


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
            Sql("coalesce(text_after, text_before, reason) IS NOT NULL OR entry IS NOT NULL"),
        ]
    )
    # A shuffle that every engine computes alike, so that the draws from two stores can be merged.
    chance = random.SystemRandom()
    mixed = f"((pk % {_PRIME}) * {chance.randrange(1, _PRIME)} + {chance.randrange(_PRIME)}) % {_PRIME}"
    order, size = [f"({mixed}) * ({mixed}) % {_PRIME}"], 2 * limit
    while True:
        drawn = history.decisions(db, where, order, size)
        if len(found := _open_to_marking(db, drawn)) >= limit or len(drawn) < size or not limit:
            return found[:limit]
        size *= 4


def _open_to_marking(db: Database, drawn: list[StoredDecision]) -> list[StoredDecision]:
    keys = [(place, write.system, write.event_id, write.entry or 0) for place, write in enumerate(drawn)]
    has_text = "EXISTS (SELECT 1 FROM memory_versions WHERE entry = k3 AND content IS NOT NULL)"
    unmarked = "WHERE NOT EXISTS (SELECT 1 FROM audit_marks WHERE system = k1 AND event_id = k2)"
    rows = db.select_for(keys, ["k0", f"CASE WHEN {has_text} THEN 1 ELSE 0 END"], unmarked)
    found = [(drawn[place], entry_has_text) for place, entry_has_text in sorted(rows)]
    return [w for w, has_text in found if has_text or (w.text_after, w.text_before, w.reason) != (None,) * 3]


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
