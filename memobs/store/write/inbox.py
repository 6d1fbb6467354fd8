"""The table ``inbox``, to which replicas append records with no lock. They are folded in order.

Records are JSON, in which each named tuple is an array. Rows outlive an upgrade, so give a record a new field
only at its end, and with a default.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from memobs.core import clock, log
from memobs.core.events import HostSpan
from memobs.records.types import (
    DecisionRecord,
    InventoryRecord,
    Known,
    Memory,
    NewHit,
    OutcomeRecord,
    Record,
    Stamp,
    Text,
    TraceRecord,
    WriteRecord,
    are_flat,
)
from memobs.store.engines.database import Database

_TYPES = {TraceRecord: "trace", WriteRecord: "write", InventoryRecord: "listing", OutcomeRecord: "outcome"}
_COLUMNS = ("events", "received_at", "listing", "unresolved", "records")
MAX_EVENTS_PER_FOLD = 5_000
"""Also the changed entries in one piece of a long listing."""
_MAX_ROWS_SCANNED = 2_000
_dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Taken(NamedTuple):
    records: list[Record]
    lost: Counter[str]
    received_at: int
    listing: str | None
    """The name of the long listing that they are a piece of, if they are."""
    unresolved: bool
    """Whether an earlier piece could not all be applied."""


def append(db: Database, records: Sequence[Record], lost: Mapping[str, int]) -> None:
    rows, together = [], list[Record]()
    for record in records:
        if isinstance(record, InventoryRecord) and len(record.entries) > MAX_EVENTS_PER_FOLD:
            rows += [_row(together, {})] * bool(together)
            together, name = [], repr(record.stamp[:2])
            while len(record.entries) > MAX_EVENTS_PER_FOLD:
                piece, record = record.split(MAX_EVENTS_PER_FOLD)
                rows.append(_row([piece], {}, name))
            rows.append(_row([record], {}, name))
        else:
            together.append(record)
    db.insert("inbox", _COLUMNS, [*rows, _row(together, lost)] if together or lost else rows)


def take(db: Database) -> Taken | None:
    """Delete the oldest rows, inside the transaction that folds them. A piece of a listing is taken alone."""
    numbers, size = list[int](), 0
    for pk, events, listing in db.query(
        f"SELECT pk, events, listing FROM inbox ORDER BY pk LIMIT {_MAX_ROWS_SCANNED}"
    ):
        if numbers and (listing or size >= MAX_EVENTS_PER_FOLD):
            break
        numbers.append(pk)
        size += MAX_EVENTS_PER_FOLD if listing else events
    if not numbers:
        return None
    rows = db.query(
        f"SELECT {', '.join(_COLUMNS)} FROM inbox WHERE pk IN ({', '.join(map(str, numbers))}) ORDER BY pk"
    )
    db.delete("inbox", "pk", numbers)
    taken = Taken([], Counter(), *rows[0][1:4])
    for events, *_, text in rows:
        try:
            found = json.loads(text)
            taken.records.extend([_record(type, *fields) for type, fields in found["records"]])
            taken.lost.update(found["lost"])
        except Exception as error:
            log.bug(error, "reading the inbox")
            taken.lost["internal_error"] += events
    taken.records.sort(key=lambda record: record.stamp[:2])
    return taken


def mark_unresolved(db: Database, listing: str) -> None:
    db.execute("UPDATE inbox SET unresolved = TRUE WHERE listing = ?", [listing])


def _row(
    records: Sequence[Record], lost: Mapping[str, int], listing: str | None = None
) -> tuple[object, ...]:
    size = sum(max(1, len(r.entries)) if isinstance(r, InventoryRecord) else 1 for r in records)
    text = _dumps({"records": [(_TYPES[type(record)], _stored(record)) for record in records], "lost": lost})
    return size, clock.now(), listing, False, text


def _stored(record: Record) -> Record:
    """Leave out what only spans need."""
    if isinstance(record, TraceRecord):
        return record._replace(searches=(), assembly=None, known=record.known._replace(ids=()))
    return record


def _record(type: str, stamp: list[Any], *fields: Any) -> Record:
    raw = Stamp(*stamp)
    made = raw._replace(span=raw.span and HostSpan(*raw.span), tags=tuple((n, v) for n, v in raw.tags))
    if type == "trace":
        return _trace(TraceRecord(made, *fields))
    if type == "write":
        return WriteRecord(made, list(map(_decision, fields[0])), *fields[1:])
    if type == "listing":
        return InventoryRecord(made, [_memory(*memory) for memory in fields[0]], *fields[1:])
    return OutcomeRecord(made, *fields)


def _trace(raw: Any) -> TraceRecord:
    hits = [hit and NewHit(_memory(*hit[0]), *hit[1:]) for hit in raw.hits]
    trace: TraceRecord = raw._replace(hits=hits, known=Known(*raw.known))
    if len(trace.known.entries) < len(hits):  # A row of format 2, in which every hit is a new one.
        digests = [hit.memory.text and hit.memory.text.digest for hit in hits]
        return trace._replace(
            known=Known(*[[None] * len(hits)] * 4), flat_scores=are_flat(raw.scores, digests)
        )
    return trace


def _decision(fields: list[Any]) -> DecisionRecord:
    raw: Any = DecisionRecord(*fields)
    decision: DecisionRecord = raw._replace(
        memory=raw.memory and _memory(*raw.memory),
        text=raw.text and Text(*raw.text),
        before=raw.before and Text(*raw.before),
        replaces=tuple(raw.replaces),
    )
    return decision


def _memory(id: str, owner: Any, scope: Any, kind: Any, text: Any, *rest: Any) -> Memory:
    return Memory(id, owner, scope, kind, text and Text(*text), *rest)
