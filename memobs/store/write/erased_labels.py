"""Labels that name an erased owner, such as the scope ``user:alice``. Each gets an alias in its place."""

from __future__ import annotations

import re
from collections.abc import Mapping

from memobs.core.events import DEFAULT_SYSTEM
from memobs.core.owners import user_of
from memobs.records.types import InventoryRecord, Memory, NewHit, Record, TraceRecord, WriteRecord

LABELS = ("system", "scope", "kind")


def names(label: str, owner: str) -> bool:
    """Whether *label* holds the owner's name as a word. The labels ``default`` and ``user`` never do."""
    word = rf"(?<![^\W_]){re.escape(user_of(owner))}(?![^\W_])"
    return label not in (DEFAULT_SYSTEM, "user") and re.search(word, label, re.IGNORECASE) is not None


def relabelled(record: Record, aliases: Mapping[str, str]) -> Record:
    def new(label: str | None) -> str | None:
        return aliases.get(label or "", label)

    def memory(old: Memory) -> Memory:
        return old._replace(scope=new(old.scope), kind=new(old.kind))

    def hit(old: NewHit | None) -> NewHit | None:
        if old is None:
            return old
        return old._replace(memory=memory(old.memory), system=aliases.get(old.system, old.system))

    system = record.stamp.system
    record = record._replace(stamp=record.stamp._replace(system=aliases.get(system, system)))
    if isinstance(record, TraceRecord):
        searches = [each._replace(system=aliases.get(each.system, each.system)) for each in record.searches]
        return record._replace(hits=list(map(hit, record.hits)), searches=searches)
    if isinstance(record, WriteRecord):
        decisions = [
            d._replace(memory=d.memory and memory(d.memory), scope=new(d.scope), kind=new(d.kind))
            for d in record.decisions
        ]
        return record._replace(decisions=decisions)
    if isinstance(record, InventoryRecord):
        return record._replace(entries=list(map(memory, record.entries)))
    return record
