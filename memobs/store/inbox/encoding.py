"""Records as JSON, in which each named tuple is an array.

Rows outlive an upgrade. So give a record a new field only at its end, and with a default.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from memobs.core.events import HostSpan
from memobs.records.types import (
    DecisionRecord,
    InventoryRecord,
    Memory,
    OutcomeRecord,
    Record,
    Stamp,
    Text,
    TraceHit,
    TraceRecord,
    WriteRecord,
)

_TYPES = {TraceRecord: "trace", WriteRecord: "write", InventoryRecord: "listing", OutcomeRecord: "outcome"}
_dumps = json.JSONEncoder(
    separators=(",", ":"),
    check_circular=False,
    default=lambda hit: (hit.memory, hit.system, hit.asker, hit.asked_for),
).encode


def encode(records: Sequence[Record], lost: Mapping[str, int]) -> str:
    return _dumps({"records": [(_TYPES[type(record)], _stored(record)) for record in records], "lost": lost})


def decode(text: str) -> tuple[list[Record], dict[str, int]]:
    """Give the records, and the counts of lost events."""
    found = json.loads(text)
    return [_record(type, *fields) for type, fields in found["records"]], found["lost"]


def _stored(record: Record) -> Record:
    """Leave out what only spans need."""
    return record._replace(searches=(), assembly=None) if isinstance(record, TraceRecord) else record


def _record(type: str, stamp: list[Any], *fields: Any) -> Record:
    raw = Stamp(*stamp)
    made = raw._replace(span=raw.span and HostSpan(*raw.span), tags=tuple((n, v) for n, v in raw.tags))
    if type == "trace":
        hits = [TraceHit(_memory(*memory), *rest) for memory, *rest in fields[1]]
        return TraceRecord(made, fields[0], hits, *fields[2:])
    if type == "write":
        return WriteRecord(made, list(map(_decision, fields[0])), *fields[1:])
    if type == "listing":
        return InventoryRecord(made, [_memory(*memory) for memory in fields[0]], *fields[1:])
    return OutcomeRecord(made, *fields)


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
