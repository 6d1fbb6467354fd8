"""Finding out whose a hit is when it names no owner. If another owner wrote it, the search has leaked."""

from __future__ import annotations

import re
from functools import cache

from memobs.records.types import TEXT_ID, Memory, TraceHit
from memobs.store.engines.database import Database
from memobs.store.schema.entry import Entry
from memobs.store.write.entry_cache import EntryCache

_GENERATED = re.compile(r".*\d.*|.{16,}")
"""An id that a store made up, as opposed to a key such as ``profile``, which every owner may have."""
_LONG_ID = 16
_MIN_TOKENS = 4
_SAMPLE = 2_000


class HitOwners:
    def __init__(self, db: Database, entries: EntryCache) -> None:
        self._db, self._entries = db, entries
        self._ids_are_unique = cache(self._sample_ids)

    def with_owner(self, hit: TraceHit) -> TraceHit:
        """Give *hit* the owner of the entry with its id and its text, if that is not the one who asked."""
        memory = hit.memory
        if not hit.asker or hit.asked_for or memory.owner or memory.id.startswith(TEXT_ID):
            return hit
        entry = self._entries.held_by_another(hit.system, hit.asker, memory)
        if entry is None or not _is_same(entry, memory) or not self._ids_are_unique(hit.system):
            return hit
        return TraceHit(
            memory._replace(owner=entry.owner, scope=memory.scope or entry.scope), hit.system, hit.asker
        )

    def _sample_ids(self, system: str) -> bool:
        """Whether no two owners write or hold the same id with a digit, among the latest entries."""
        latest = (
            "SELECT id FROM memory_entries WHERE system || '' = ? AND owner <> '' AND alive_at IS NOT NULL "
            f"AND removed_at IS NULL AND id NOT LIKE ? ORDER BY pk DESC LIMIT {_SAMPLE}"
        )
        repeated = f"SELECT id FROM ({latest}) AS latest GROUP BY id HAVING count(*) > 1"
        return not any(re.search(r"\d", id) for (id,) in self._db.query(repeated, [system, f"{TEXT_ID}%"]))


def _is_same(entry: Entry, memory: Memory) -> bool:
    if entry.alive_at is None:
        return False  # Only a search has shown it, so its owner was a guess too.
    if memory.text is None:
        return len(memory.id) >= _LONG_ID
    telling = memory.text.tokens >= _MIN_TOKENS and _GENERATED.fullmatch(memory.id)
    return bool(telling) and memory.text.digest == entry.digest
