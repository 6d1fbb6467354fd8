"""Applying events to entries, within one transaction."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from operator import attrgetter, itemgetter

from memobs import clock
from memobs.pacing import paced
from memobs.records.types import (
    TEXT_ID,
    DecisionRecord,
    InventoryRecord,
    Memory,
    Record,
    Stamp,
    Text,
    TraceHit,
    TraceRecord,
    WriteRecord,
)
from memobs.store.engines.database import Database, replacing
from memobs.store.schema.entry import COLUMNS, UNLISTED, Entry, as_row, first_recall_changes
from memobs.store.schema.measures import Measure, Vanishing
from memobs.store.write import inventories, vanishing
from memobs.store.write.counts.ages import count_ages
from memobs.store.write.counts.text_loss import Rewrite, count_losses
from memobs.store.write.duplicates import Wording, count_copies, wording_of
from memobs.store.write.entry_cache import AmbiguousError, EntryCache, Mention
from memobs.store.write.leaks import HitOwners
from memobs.store.write.listings import LatestListings
from memobs.store.write.problems import end_problems
from memobs.store.write.share import Numbers
from memobs.store.write.tally import Tally
from memobs.store.write.versions import Version, Versions

MAX_CACHED = 50_000
_CHUNK = 5_000
_COUNTS = ("pk", "recall_count", "first_recalled_at", "last_recalled_at")
_PASSES = 10
"""An entry that is passed over this often, and has never been injected, counts as left out for good."""


class Fold:
    """Folds events into the rows of their entries, and keeps the rollups in step.

    Before an entry changes, all that it adds to the rollups is subtracted. `save` adds it again as it
    then is. That is how a late event corrects hours that have passed.
    """

    def __init__(
        self,
        db: Database,
        cache: EntryCache,
        tally: Tally,
        entry_numbers: Numbers,
        version_numbers: Numbers,
        unresolved_listings: set[tuple[object, ...]],
    ) -> None:
        self._db, self._cache, self._tally = db, cache, tally
        self._numbers = entry_numbers
        self.versions = Versions(db, version_numbers, entry_numbers.last)
        self._changed: dict[Entry, Wording | None] = {}
        self._counted: set[Entry] = set()
        self._confirmed: set[Entry] = set()
        """Entries that a hit has confirmed or dated, which changes their rows and not their footprints."""
        self._written: set[Entry] = set()
        self._ages: defaultdict[tuple[str, int], list[int]] = defaultdict(list)
        """The ages of the injected entries, by system and hour."""
        self._first_recalls: list[tuple[str, tuple[int, int, int | None]]] = []
        self._horizon = clock.now() + clock.SKEW
        self._listings = LatestListings(db, self._horizon)
        self._unresolved_listings = unresolved_listings
        self._records: Sequence[Record] = ()
        self._trimmed = False
        self._hit_owners = HitOwners(db, cache)
        self._unplaced: set[TraceHit] = set()
        """The hits that name no owner, and that are no known entry of the one who asked."""
        self._rewrites: list[Rewrite] = []

    def load_for(self, records: Sequence[Record]) -> None:
        self._records, self._trimmed, entries, texts = records, False, self._cache.entries, self._cache.texts
        self._cache.forget_lookups()
        hits: list[TraceHit] = []
        mentions: list[Mention] = []
        for record in paced(records):
            if isinstance(record, TraceRecord):
                # Those that were read ahead are loaded already.
                hits += [hit for hit in record.hits if texts.get(hit.key, ()) is not hit.memory.text]
            elif isinstance(record, WriteRecord):
                for decision in record.decisions:
                    memories = [decision.memory, *replaced_memories(decision)]
                    mentions += [(record.stamp.system, decision.owner or "", m) for m in memories if m]
        self._load(mentions + [(hit.system, hit.key[1], hit.memory) for hit in hits])
        self._unplaced = {hit for hit in hits if not hit.memory.owner and hit.key not in entries}

    def _load(self, mentions: Sequence[Mention]) -> None:
        self._cache.load(mentions)
        self._listings.load({mention[:2] for mention in mentions})
        entries, other_texts, same_texts = self._cache.entries, [], {}
        for system, owner, memory in mentions:
            entry, text = entries.get((system, owner, memory.id)), memory.text
            if entry and text and text.digest != entry.digest:
                other_texts.append((entry.pk, text.digest))
            elif entry and entry.version and text and text.content is not None:
                same_texts[entry.version] = text.content
        self.versions.load(other_texts)
        self.versions.fill_in(same_texts)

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
            self._open(entry, at)
            entry.passed_over = (entry.passed_over or 0) + 1
        return entry.passed_over == _PASSES

    def recalled(self, trace: TraceRecord) -> tuple[list[int | None], list[int]]:
        """Count a trace's hits. Gives their versions, and the indexes of the stale ones."""
        at, find, count = trace.stamp.at, self._cache.entries.get, self._counted.add
        ages = self._ages[trace.stamp.system, at - at % clock.HOUR]
        versions: list[int | None] = []
        stale = []
        for hit, injected in zip(trace.hits, trace.reached, strict=True):
            entry, (_, _, scope, kind, text, written_at) = find(hit.key), hit.memory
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
                    self._confirmed.add(entry)
                if injected:
                    if entry.first_recalled_at is None:
                        hours = entry.first_recall(at)
                        if entry not in self._changed:  # Or else `save` adds its whole footprint.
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
            entry = self._resolve(system, owner, memory, at, stated=memory.owner is not None)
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
            self._open(entry, at)
            entry.confirmed = True
            entry.seen(at)
            entry.label(None, memory.scope, memory.kind)
            if text and entry.digest is None:
                self._set_text(entry, text, at)
            if dates:
                entry.written_at = memory.written_at
            if injected:
                entry.first_recalled_at = min(at, entry.first_recalled_at or at)
        if injected:
            entry.recall_count += 1
            if entry.last_recalled_at is None or at > entry.last_recalled_at:
                entry.last_recalled_at = at
            self._counted.add(entry)
            if current and entry.written_at:
                ages.append(at - entry.written_at)

        meant = entry.removal != UNLISTED or entry.vanished_as in (Vanishing.ERASED, Vanishing.CLEANED)
        stale = entry.removed_at is not None and entry.removed_at < at and meant
        if entry.version is not None and (text is None or text.digest == entry.digest):
            return entry.version, stale
        if text:
            self._note_rewrite(entry, text, at)
        version = self._version(entry, text, at)
        return version.pk, stale or (version.superseded_at is not None and version.superseded_at < at)

    def decided(self, decision: DecisionRecord, stamp: Stamp) -> Entry | None:
        """Apply a decision, and give the entry that it is about."""
        memory, system, at, owner = decision.memory, stamp.system, stamp.at, decision.owner or ""
        entry = None
        if memory is not None and decision.status == "ok" and decision.op != "NOOP":
            entry = self._resolve(system, owner, memory, at, adding=decision.op == "ADD")
            if entry is not None:
                self._write(entry, decision, memory, at)
        elif memory is not None:
            try:
                entry = self._cache.find(system, owner, memory)
            except AmbiguousError:
                self._tally.add(system, Measure.UNRESOLVED, at)
        elif owner and (decision.op, decision.cause) == ("DELETE", "bulk") and decision.status != "error":
            self._erased_before_listing(system, owner, at)
        if decision.status == "ok":
            for replaced in replaced_memories(decision):
                old = self._resolve(system, owner, replaced, at)
                if old is not None and old is not entry:
                    self._open(old, at)
                    old.remove(at, decision.event_id, "replaced", entry.pk if entry else None)
        return entry

    def _erased_before_listing(self, system: str, owner: str, at: int) -> None:
        """Let a bulk delete that arrives late explain what a listing has already missed."""
        self._listings.load({(system, owner)})
        for entry in map(self._cache.adopt, vanishing.missed_after(self._db, system, owner, at)):
            self._open(entry, at)
            entry.vanished_as = entry.vanished_as and str(Vanishing.ERASED)

    def listed(self, inventory: InventoryRecord) -> bool:
        """Apply a listing or a piece of one, and save it. True if that ended a complete listing."""
        stamp = inventory.stamp
        for start in range(0, len(inventory.entries), _CHUNK):
            chunk = inventory.entries[start : start + _CHUNK]
            mentions = [(stamp.system, memory.owner or stamp.owner or "", memory) for memory in chunk]
            self._save_and_trim()
            self._load(mentions)
            for system, owner, memory in paced(mentions):
                entry = self._resolve(system, owner, memory, stamp.at)
                if entry is None:
                    # The id fits several owners' entries, so this listing must remove none.
                    self._unresolved_listings.add(stamp[:3])
                else:
                    if entry.owner and not owner and inventory.names_owners and entry.personal:
                        self._tally.add(system, Measure.ORPHANS, stamp.at)
                    self._keep(entry, memory, stamp.at, stamp.event_id, written=False)
                    entry.confirmed = True
        self.save()
        complete = inventory.size is not None and self._end_listing(inventory)
        if self._trimmed:
            self.load_for(self._records)  # The cache was emptied, and the rest of the batch needs it.
        return complete

    def _end_listing(self, inventory: InventoryRecord) -> bool:
        stamp = inventory.stamp
        unchanged, changed_meanwhile = self._listings.still_unchanged(stamp, inventory.unchanged)
        as_listed = {each[0]: each for each in changed_meanwhile}
        for entry in self._entries(list(as_listed)):
            _, _, digest, gist, scope, kind = as_listed[entry.pk]
            # The text's version is stored already, unless its owner has just been erased.
            text = Text(None, 0, digest, gist, False) if digest and gist and entry.version else None
            self._keep(
                entry, Memory(entry.id, None, scope, kind, text), stamp.at, stamp.event_id, written=False
            )
            entry.confirmed = True
        numbers = {each[0] for each in unchanged}
        for entry in self._entries(self._listings.left_out(stamp, numbers)):
            self._open(entry, stamp.at)
        self._listings.save(stamp, unchanged)

        complete = inventory.complete and stamp[:3] not in self._unresolved_listings
        self._tally.add(stamp.system, Measure.INVENTORIES, stamp.at, "complete" if complete else "partial")
        inventories.add(self._db, stamp, complete, inventory.size or 0)
        if complete:
            gone = set(inventories.not_seen_since(self._db, stamp, self._horizon)) - numbers
            for entries in self._chunks(sorted(gone)):
                for entry in entries:
                    self._open(entry, stamp.at)
                    entry.remove(stamp.at, "", UNLISTED)
                self._rewrites += vanishing.explain(
                    self._db, [e for e in entries if e.removal == UNLISTED], gone
                )
        return complete

    def _entries(self, numbers: list[int]) -> Iterator[Entry]:
        return chain.from_iterable(self._chunks(numbers))

    def _chunks(self, numbers: list[int]) -> Iterator[list[Entry]]:
        """The entries with these numbers. What is done to them is saved a chunk at a time."""
        for start in range(0, len(numbers), _CHUNK):
            keys = [(pk,) for pk in numbers[start : start + _CHUNK]]
            rows = self._db.select_for(keys, COLUMNS, "CROSS JOIN memory_entries WHERE pk = k0")
            entries = list(map(self._cache.adopt, rows))
            self._listings.load({(entry.system, entry.owner) for entry in entries})
            yield entries
            self._save_and_trim()

    def save(self) -> None:
        # A write may arrive after a later complete listing that left its entry out.
        live = [entry for entry in self._changed if entry.removed_at is None]
        missed = inventories.first_to_miss(self._db, live, self._horizon)
        for entry, at in missed:
            entry.remove(at, "", UNLISTED)
        late = [entry for entry, _ in missed if entry.removal == UNLISTED]
        self._rewrites += vanishing.explain(self._db, late, {entry.pk for entry in late})
        end_problems(self._db, self._tally, self._changed)
        count_copies(self._db, self._tally, list(self._changed.items()), self._written)
        for entry in paced(self._changed):
            self._add_footprint(entry, 1)
        whole = {**self._changed, **dict.fromkeys(self._confirmed)}
        self._db.insert(
            "memory_entries", COLUMNS, list(map(as_row, paced(whole))), replacing(["pk"], COLUMNS)
        )
        counts = list(map(attrgetter(*_COUNTS), self._counted.difference(whole)))
        self._db.update("memory_entries", _COUNTS, sorted(counts, key=itemgetter(0)))
        self.versions.save(self._numbers.last)
        count_losses(self._db, self._tally, self._rewrites)
        count_ages(self._tally, self._ages)
        self._ages.clear()
        for (system, hours), times in Counter(self._first_recalls).items():
            self._tally.add_all(system, first_recall_changes(*hours), times)
        self._first_recalls.clear()
        self._changed, self._rewrites = {}, []
        self._counted, self._confirmed, self._written = set(), set(), set()

    def _save_and_trim(self) -> None:
        self.save()
        if len(self._cache.entries) > MAX_CACHED:
            self._cache.clear()
            self._trimmed = True

    def _resolve(
        self, system: str, owner: str, memory: Memory, at: int, stated: bool = True, adding: bool = False
    ) -> Entry | None:
        """The entry that an event is about, made if it is new. None, and counted, if it is ambiguous."""
        try:
            entry = self._cache.find(system, owner, memory)
        except AmbiguousError:
            self._tally.add(system, Measure.UNRESOLVED, at)
            return None
        if entry is not None:
            # The event may know the owner or the id that the entry was recorded without.
            known = (
                owner if stated and owner else entry.owner,
                entry.id if memory.id.startswith(TEXT_ID) else memory.id,
            )
            if known == (entry.owner, entry.id):
                return entry
            if not adding or at <= entry.first_seen_at or (entry.owner and known[1] == entry.id):
                self._open(entry, at)
                self._cache.rename(entry, *known)
                return entry
        entry = Entry(self._numbers.take(), system, owner, memory.id, at, at, found=not adding)
        self._cache.add(entry)
        self._changed[entry] = None
        self._tally.add(system, Measure.ARRIVALS, at, "written" if adding else "found")
        return entry

    def _write(self, entry: Entry, decision: DecisionRecord, memory: Memory, at: int) -> None:
        if decision.op == "DELETE":
            self._open(entry, at)
            entry.remove(at, decision.event_id, "deleted")
            entry.label(None, memory.scope, memory.kind)
            if entry.digest is None and (text := decision.before or decision.text):
                self._set_text(entry, text, at)
            return
        if decision.op == "ADD" and memory.id.startswith(TEXT_ID) and entry.alive_at and not entry.removed_at:
            self._tally.add(entry.system, Measure.COPIES_ADDED, at, "unnamed")
        self._written.add(entry)
        before = decision.before
        old = self._version(entry, before, at).pk if before and before != memory.text else entry.version
        if decision.op == "UPDATE" and decision.cause != "requested" and old and memory.text:
            self._rewrites.append(Rewrite(entry, at, old, memory.text, by_update=True))
        self._keep(entry, memory, at, decision.event_id, written=True)
        if before is not None and before.digest != entry.digest:
            self.versions.supersede(entry.pk, before.digest, self._version(entry, before, at).pk, at)

    def _keep(self, entry: Entry, memory: Memory, at: int, event_id: str, written: bool) -> None:
        self._open(entry, at)
        # If a listing finds an entry that an earlier listing missed, it was there all along. Any other
        # return after a removal starts a new life.
        reborn = entry.removed_at is not None and (written or entry.removal != UNLISTED)
        if reborn and entry.is_latest(at, event_id):
            self._add_footprint(entry, 1)
            entry.live_since, entry.confirmed = at, False
        entry.keep(at, event_id)
        entry.label(at, memory.scope, memory.kind)
        text = memory.text
        if text is None:
            return
        if at >= (entry.text_at or 0):
            # Only a write outdates a text: a listing may word the same memory differently from a search.
            if written and entry.version and entry.digest is not None and entry.digest != text.digest:
                self.versions.supersede(entry.pk, entry.digest, entry.version, at)
            if not written:
                self._note_rewrite(entry, text, at)
            if written or entry.digest not in (None, text.digest):
                entry.written_at = at
            entry.written_at = memory.written_at or entry.written_at
            self._set_text(entry, text, at)
            entry.text_at = at
        elif written and text.digest != entry.digest and entry.text_at:
            self.versions.supersede(entry.pk, text.digest, self._version(entry, text, at).pk, entry.text_at)

    def _note_rewrite(self, entry: Entry, text: Text, at: int) -> None:
        """Note a text that a search or a listing gives for an entry, if the entry has never had it."""
        changed = entry.version and entry.text_at and entry.text_at <= at and text.digest != entry.digest
        if changed and entry.version and not self.versions.has(entry.pk, text):
            self._rewrites.append(Rewrite(entry, at, entry.version, text, by_update=False))

    def _set_text(self, entry: Entry, text: Text, at: int) -> None:
        if text.digest != entry.digest:
            entry.version = self._version(entry, text, at).pk
            entry.digest, entry.gist = text.digest, text.gist
        entry.secret = text.secret
        self._cache.index_text(entry)

    def _version(self, entry: Entry, text: Text | None, at: int) -> Version:
        version, new = self.versions.get(entry.pk, text, at)
        if new and text and text.secret:
            self._tally.add(entry.system, Measure.SECRETS_SEEN, at)
        return version

    def _open(self, entry: Entry, at: int) -> None:
        """Take the entry out of the rollups before an event at time *at* changes it. `save` puts it back."""
        if entry not in self._changed:
            self._changed[entry] = wording_of(entry)
            self._add_footprint(entry, -1)
            entry.pull_back(self._horizon, at)
            self._listings.apply_to(entry)

    def _add_footprint(self, entry: Entry, sign: int) -> None:
        self._tally.add_all(entry.system, entry.footprint(self._tally.label), sign)


def replaced_memories(decision: DecisionRecord) -> list[Memory]:
    before = decision.before
    return [Memory(id, text=before if before and before.id == id else None) for id in decision.replaces]
