"""What a decision does to its entry, and to those that it replaces."""

from __future__ import annotations

from zlib import crc32

from memobs.core.tags import RELEASE
from memobs.records.types import TEXT_ID, DecisionRecord, Memory, Stamp
from memobs.store.schema.entry import Entry
from memobs.store.schema.measures import Measure, Vanishing
from memobs.store.write import vanishing
from memobs.store.write.counts.text_loss import Rewrite
from memobs.store.write.entry_cache import AmbiguousError
from memobs.store.write.fold.changes import Changes


def decided(changes: Changes, decision: DecisionRecord, stamp: Stamp) -> Entry | None:
    """Apply a decision, and give the entry that it is about."""
    memory, system, at, owner = decision.memory, stamp.system, stamp.at, decision.owner or ""
    entry = None
    if memory is not None and decision.status == "ok" and decision.op != "NOOP":
        entry = changes.resolve(system, owner, memory, at, adding=decision.op == "ADD")
        if entry is not None:
            if decision.op == "ADD" and decision.evidence not in ("hook", "diff"):
                memory = _told_apart(memory, entry, stamp)
            _write(changes, entry, decision, memory, _after_listings(changes, entry, at))
    elif memory is not None:
        try:
            entry = changes.cache.find(system, owner, memory)
        except AmbiguousError:
            changes.tally.add(system, Measure.UNRESOLVED, at)
    elif owner and (decision.op, decision.cause) == ("DELETE", "bulk") and decision.status != "error":
        _erased_before_listing(changes, system, owner, at)
    if decision.status == "ok":
        for replaced in replaced_memories(decision):
            old = changes.resolve(system, owner, replaced, at)
            if old is not None and old is not entry:
                changes.open(old, at)
                old.remove(
                    _after_listings(changes, old, at),
                    decision.event_id,
                    "replaced",
                    entry.pk if entry else None,
                )
    return entry


def _told_apart(memory: Memory, entry: Entry, stamp: Stamp) -> Memory:
    """Until a listing gives an entry's context, its tags are part of it. With no owner, it is no copy."""
    apart = [tag for tag in stamp.tags if tag[0] not in (RELEASE, "build")] if entry.owner else [entry.id]
    return memory._replace(context=crc32(ascii((memory.context, apart)).encode())) if apart else memory


def _after_listings(changes: Changes, entry: Entry, at: int) -> int:
    """The time at which a write takes effect.

    One that has just arrived, and is dated a little before a listing that came first, may be from a clock
    that is behind. That listing proves nothing about it, so it is put after it, and the next one judges it.
    """
    listed_at = changes.last_listed(entry, at)
    if listed_at < at:
        return at
    written_at = entry.removed_at if entry.removal in ("deleted", "replaced") else entry.written_at
    return listed_at + 1 if written_at == listed_at + 1 or at >= (written_at or 0) else at


def _write(changes: Changes, entry: Entry, decision: DecisionRecord, memory: Memory, at: int) -> None:
    if decision.op == "DELETE":
        changes.open(entry, at)
        entry.remove(at, decision.event_id, "deleted")
        entry.label(None, memory.scope, memory.kind)
        if entry.digest is None and (text := decision.before or decision.text):
            changes.set_text(entry, text, at)
        return
    if decision.op == "ADD" and memory.id.startswith(TEXT_ID) and entry.alive_at and not entry.removed_at:
        changes.tally.add(entry.system, Measure.COPIES_ADDED, at, "unnamed")
    changes.written.add(entry)
    before = decision.before
    old = changes.version(entry, before, at).pk if before and before != memory.text else entry.version
    if decision.op == "UPDATE" and decision.cause != "requested" and old and memory.text:
        changes.rewrites.append(Rewrite(entry, at, old, memory.text, by_update=True))
    changes.keep(entry, memory, at, decision.event_id, written=True)
    if before is not None and before.digest != entry.digest:
        changes.versions.supersede(entry.pk, before.digest, changes.version(entry, before, at).pk, at)


def _erased_before_listing(changes: Changes, system: str, owner: str, at: int) -> None:
    """Let a bulk delete that arrives late explain what a listing has already missed."""
    changes.listings.load({(system, owner)})
    for entry in map(changes.cache.adopt, vanishing.missed_after(changes.db, system, owner, at)):
        changes.open(entry, at)
        entry.vanished_as = entry.vanished_as and str(Vanishing.ERASED)


def replaced_memories(decision: DecisionRecord) -> list[Memory]:
    before = decision.before
    return [Memory(id, text=before if before and before.id == id else None) for id in decision.replaces]
