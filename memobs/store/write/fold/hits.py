"""What the hits of a trace say about their entries."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from memobs.core import clock
from memobs.records.types import TraceHit, TraceRecord
from memobs.store.schema.entry import UNLISTED, Entry, first_recall_changes
from memobs.store.schema.measures import Vanishing
from memobs.store.write.counts.ages import count_ages
from memobs.store.write.fold.changes import Changes
from memobs.store.write.leaks import HitOwners

_PASSES = 10
"""An entry that is passed over this often, and has never been injected, counts as left out for good."""


class Hits:
    def __init__(self, changes: Changes) -> None:
        self._changes, self._cache = changes, changes.cache
        self._ages: defaultdict[tuple[str, int], list[int]] = defaultdict(list)
        """The ages of the injected entries, by system and hour."""
        self._first_recalls: list[tuple[str, tuple[int, int, int | None]]] = []
        self._hit_owners = HitOwners(changes.db, changes.cache)
        self._unplaced: set[TraceHit] = set()
        """The hits that name no owner, and that are no known entry of the one who asked."""

    def loaded(self, hits: Sequence[TraceHit]) -> None:
        """Note which of a batch's hits were not found when their entries were loaded."""
        entries = self._cache.entries
        self._unplaced = {hit for hit in hits if not hit.memory.owner and hit.key not in entries}

    def with_owners(self, trace: TraceRecord) -> TraceRecord:
        """Name the owners of hits that gave none and turn out to be someone else's."""
        if self._unplaced.isdisjoint(trace.hits):
            return trace
        return trace._replace(hits=list(map(self._hit_owners.with_owner, trace.hits)))

    def entry_of(self, hit: TraceHit) -> Entry | None:
        """The entry of a hit that `recalled` has just counted."""
        return self._cache.entries.get(hit.key)

    def passed_over(self, hit: TraceHit, at: int) -> bool:
        """Count a hit that was left out of a prompt. True if that has always been its entry's lot."""
        entry = self.entry_of(hit)
        if entry is None or entry.recall_count or entry.duplicate:
            return False
        if (entry.passed_over or 0) < _PASSES:
            self._changes.open(entry, at)
            entry.passed_over = (entry.passed_over or 0) + 1
        return entry.passed_over == _PASSES

    def recalled(self, trace: TraceRecord) -> tuple[list[int | None], list[int]]:
        """Count a trace's hits. Gives their versions, and the indexes of the stale ones."""
        at, find, count = trace.stamp.at, self._cache.entries.get, self._changes.counted.add
        ages = self._ages[trace.stamp.system, at - at % clock.HOUR]
        versions: list[int | None] = []
        stale = []
        for hit, injected in zip(trace.hits, trace.reached, strict=True):
            entry, (_, _, scope, kind, text, written_at, _, _) = find(hit.key), hit.memory
            # Nearly every hit is a live entry with its stored text and labels, in order of time.
            if (
                entry is not None
                and text is not None
                and entry.digest == text.digest
                and entry.removed_at is None
                and at >= entry.live_since
                and at >= (entry.last_recalled_at or 0)
                and (entry.scope or not scope)
                and (entry.kind or not kind)
            ):
                if not entry.confirmed or (written_at != entry.written_at and written_at):
                    entry.confirmed, entry.written_at = True, written_at or entry.written_at
                    self._changes.confirmed.add(entry)
                if injected:
                    if entry.first_recalled_at is None:
                        hours = entry.first_recall(at)
                        if not self._changes.is_open(entry):  # Or else saving adds its whole footprint.
                            self._first_recalls.append((entry.system, hours))
                    entry.recall_count += 1
                    entry.last_recalled_at = at
                    count(entry)
                    if entry.written_at:
                        ages.append(at - entry.written_at)
                versions.append(entry.version)
            else:
                version, outdated = self._recall(hit, injected, at, ages)
                if outdated:
                    stale.append(len(versions))
                versions.append(version)
        return versions, stale

    def _recall(self, hit: TraceHit, injected: bool, at: int, ages: list[int]) -> tuple[int | None, bool]:
        memory, (system, owner, _) = hit.memory, hit.key
        text = memory.text
        entry = self._cache.entries.get(hit.key)
        if entry is None:
            entry = self._changes.resolve(system, owner, memory, at, stated=memory.owner is not None)
            if entry is None:
                return None, False
        current = text is None or entry.digest in (None, text.digest)
        dates = current and memory.written_at not in (None, entry.written_at)
        if (
            not entry.confirmed
            or at < entry.first_seen_at
            or (injected and (entry.first_recalled_at is None or at < entry.first_recalled_at))
            or (memory.scope and not entry.scope)
            or (memory.kind and not entry.kind)
            or (text and entry.digest is None)
            or dates
        ):
            self._changes.open(entry, at)
            entry.confirmed = True
            entry.seen(at)
            entry.label(None, memory.scope, memory.kind)
            if text and entry.digest is None:
                self._changes.set_text(entry, text, at)
            if dates:
                entry.written_at = memory.written_at
            if injected:
                entry.first_recalled_at = min(at, entry.first_recalled_at or at)
        if injected:
            entry.recall_count += 1
            if entry.last_recalled_at is None or at > entry.last_recalled_at:
                entry.last_recalled_at = at
            self._changes.counted.add(entry)
            if current and entry.written_at:
                ages.append(at - entry.written_at)

        meant = entry.removal != UNLISTED or entry.vanished_as in (Vanishing.ERASED, Vanishing.CLEANED)
        stale = entry.removed_at is not None and entry.removed_at < at and meant
        if entry.version is not None and (text is None or text.digest == entry.digest):
            return entry.version, stale
        if text:
            self._changes.note_rewrite(entry, text, at)
        version = self._changes.version(entry, text, at)
        return version.pk, stale or (version.superseded_at is not None and version.superseded_at < at)

    def save(self) -> None:
        count_ages(self._changes.tally, self._ages)
        self._ages.clear()
        for (system, hours), times in Counter(self._first_recalls).items():
            self._changes.tally.add_all(system, first_recall_changes(*hours), times)
        self._first_recalls.clear()
