"""Counting what a scan learns after the event: prompts that held a bad entry, and writes that echoed one."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from memobs.store.engines.database import PAGE, Database, to_json
from memobs.store.read import history
from memobs.store.schema.measures import Measure, TraceFlag
from memobs.store.schema.rows import HitFlag, StoredDecision, StoredTrace
from memobs.store.write.tally import Tally

_BITS = {"contradiction": 8, "junk": 16}
"""What a hit's marks gain. They record that the trace has been counted, so it can be checked again."""
_FLAGS = {8: TraceFlag.OUTDATED, 16: TraceFlag.JUNK}
_TRACES = (
    "SELECT pk, system, occurred_at, hits FROM assemble_traces WHERE pk > ? AND pk <= ? ORDER BY pk LIMIT ?"
)
_CURSOR = "coalesce(scanned_trace, 0)"


def newest_trace(db: Database) -> int:
    return int(db.value("SELECT max(pk) FROM assemble_traces") or 0)


def check_again_from(db: Database, at: int) -> None:
    """Have `count_bad_injections` go back to this time. Call it inside a write."""
    first = db.value("SELECT min(pk + 0) FROM assemble_traces WHERE occurred_at >= ?", [at])
    if first is not None:
        db.execute(f"UPDATE memobs_state SET scanned_trace = ? WHERE {_CURSOR} >= ?", [first - 1, first])


def count_bad_injections(db: Database, up_to: int) -> None:
    """Flag the traces that injected an entry while it was outdated or junk, up to the number *up_to*."""
    start = db.value(f"SELECT {_CURSOR} FROM memobs_state")
    spans = defaultdict(list)
    bad = "entry_problems WHERE type = 'junk' OR type = 'contradiction' AND ordered"
    for version, type, since, until in (
        db.select(["version", "type", "since", "until"], bad) if start < up_to else ()
    ):
        spans[version].append((_BITS[type], since, until))
    flagged_before = db.query(
        "SELECT 1 FROM rollup_totals WHERE measure = ? AND labels IN (?, ?) AND amount > 0",
        [str(Measure.TRACE_FLAGS), *map(str, _FLAGS.values())],
    )
    while start < up_to:
        rows = db.query(_TRACES, [start, up_to, PAGE]) if spans or flagged_before else []
        end = rows[-1][0] if len(rows) == PAGE else up_to
        changed = [(row, hits) for row in rows if (hits := _remarked(row[3], row[2], spans))]
        with db.writing():
            if not db.execute(f"UPDATE memobs_state SET scanned_trace = ? WHERE {_CURSOR} = ?", [end, start]):
                return  # Another scan has moved the cursor, and will finish the work.
            tally = Tally(db)
            for (pk, system, at, before), hits in changed:
                if db.execute("UPDATE assemble_traces SET hits = ? WHERE pk = ?", [to_json(hits), pk]):
                    for bit, flag in _FLAGS.items():
                        was, now = (any(hit[3] & bit for hit in each) for each in (json.loads(before), hits))
                        if was != now:
                            tally.add(system, Measure.TRACE_FLAGS, at, flag, now - was)
            tally.save()
        start = end


def _remarked(
    packed: str, at: int, spans: Mapping[int, Sequence[tuple[int, int, int | None]]]
) -> list[Any] | None:
    """The hits with the marks that they should have, or None if they have them."""
    hits, changed = json.loads(packed), False
    for hit in hits:
        marks = hit[3] & ~sum(_FLAGS)
        if hit[0] in spans and marks & HitFlag.INJECTED.value:
            for bit, since, until in spans[hit[0]]:
                marks |= bit if since < at and (until is None or at < until) else 0
        changed, hit[3] = changed or marks != hit[3], marks
    return hits if changed else None


def add_after_trace(db: Database, entry: int, window: int) -> tuple[StoredDecision, StoredTrace] | None:
    """The ADD of an entry, unless it is an echo already, and the owner's last trace within *window*."""
    clause = "WHERE entry = ? AND op = 'ADD' AND status = 'ok' AND NOT echo ORDER BY occurred_at DESC LIMIT 1"
    for add in history.decisions(db, clause, [entry]):
        whose, parameters = ("owner = ?", [add.owner]) if add.owner else ("owner IS NULL", [])
        clause = (
            f"WHERE {whose} AND system = ? AND occurred_at BETWEEN ? AND ? ORDER BY occurred_at DESC LIMIT 1"
        )
        for trace in history.traces(
            db, clause, [*parameters, add.system, add.occurred_at - window, add.occurred_at]
        ):
            return add, trace
    return None


def mark_echoes(db: Database, adds: Sequence[StoredDecision]) -> None:
    if not adds:
        return
    with db.writing():
        tally = Tally(db)
        for add in adds:
            update = "UPDATE memory_decisions SET echo = TRUE WHERE entry = ? AND event_id = ? AND NOT echo"
            if db.execute(update, [add.entry, add.event_id]):
                tally.add(add.system, Measure.ECHOES, add.occurred_at)
        tally.save()
