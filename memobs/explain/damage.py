"""What an incident, a release or a stretch of time did to the store, and how to undo it."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, TypeAlias

from memobs import clock
from memobs.records.scrubber import TRUNCATED
from memobs.store import ChangedEntry, Database, changes
from memobs.tags import Tags
from memobs.text.redaction import MASK

Change: TypeAlias = Literal["added", "updated", "deleted", "replaced"]
Remedy: TypeAlias = Literal["delete", "restore", "review", "keep"]


class Damage(NamedTuple):
    changed: ChangedEntry
    change: Change
    action: Remedy
    why: str

    def as_json(self) -> dict[str, Any]:
        entry, writes = self.changed.entry, self.changed.writes
        return {
            "action": self.action,
            "id": entry.id,
            "owner": entry.owner or None,
            "system": entry.system,
            "change": self.change,
            "why": self.why,
            "at": clock.to_iso(writes[0].occurred_at),
            "turn": writes[0].turn,
            "live": entry.removed_at is None,
            "text": self.changed.text if entry.removed_at is None else None,
            "earlier_text": self.changed.earlier_text,
        }


def damage(db: Database, system: str | None, start: int, end: int, tags: Tags) -> list[Damage]:
    found = []
    for changed in changes.changed_by(db, system, start, end, tags):
        change = _change(changed)
        found.append(
            Damage(changed, change, *(_for_added(changed) if change == "added" else _for_changed(changed)))
        )
    return found


def _change(changed: ChangedEntry) -> Change:
    first, last, pk = changed.writes[0], changed.writes[-1], changed.entry.pk
    if first.entry == pk and first.op == "ADD" and changed.earlier_text is None:
        return "added"
    return "replaced" if last.entry != pk else "deleted" if last.op == "DELETE" else "updated"


def _for_added(changed: ChangedEntry) -> tuple[Remedy, str]:
    if changed.entry.removed_at is not None:
        return "keep", "it has been removed already"
    if changed.has_older_copy:
        return "delete", "an older entry has the same text"
    return "review", "it may hold a real fact"


def _for_changed(changed: ChangedEntry) -> tuple[Remedy, str]:
    entry, last, earlier = changed.entry, changed.writes[-1], changed.earlier_text
    if any(write.cause in ("requested", "bulk", "evicted") for write in changed.writes):
        return "keep", "it was changed or deleted on purpose"
    if entry.removed_at is None and earlier is not None and changed.text == earlier:
        return "keep", "it has its earlier text"
    removed = last.op == "DELETE" or last.entry != entry.pk
    if removed != (entry.removed_at is not None) or (not removed and last.digest != entry.digest):
        return "review", "it has been changed again since"
    if earlier is None or earlier.endswith(TRUNCATED) or MASK in earlier:
        return "review", "its earlier text was not kept whole"
    return "restore", "nothing has changed it since"
