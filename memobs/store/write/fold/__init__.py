"""Applying events to entries, within one transaction."""

from __future__ import annotations

from collections.abc import Sequence

from memobs.core.pacing import paced
from memobs.records.types import (
    DecisionRecord,
    InventoryRecord,
    Record,
    Stamp,
    TraceHit,
    TraceRecord,
    WriteRecord,
)
from memobs.store.schema.entry import Entry
from memobs.store.write.entry_cache import Mention
from memobs.store.write.fold.changes import Changes
from memobs.store.write.fold.decisions import decided, replaced_memories
from memobs.store.write.fold.hits import Hits
from memobs.store.write.fold.listing import ListingFold


class Fold:
    """Folds a batch's events into the rows of their entries. Call `load_for` first and `save` last."""

    def __init__(self, changes: Changes, unresolved_listings: set[tuple[object, ...]]) -> None:
        self._changes = changes
        self._unresolved_listings = unresolved_listings
        self._records: Sequence[Record] = ()
        self.hits = Hits(changes)

    def load_for(self, records: Sequence[Record]) -> None:
        self._records, texts = records, self._changes.cache.texts
        self._changes.cache.forget_lookups()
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
        self._changes.load(mentions + [(hit.system, hit.key[1], hit.memory) for hit in hits])
        self.hits.loaded(hits)

    def decided(self, decision: DecisionRecord, stamp: Stamp) -> Entry | None:
        return decided(self._changes, decision, stamp)

    def listed(self, inventory: InventoryRecord) -> bool:
        listing = ListingFold(self._changes, self._unresolved_listings)
        complete = listing.apply(inventory)
        if listing.emptied_cache:
            self.load_for(self._records)  # The rest of the batch needs its entries again.
        return complete

    def save(self) -> None:
        self._changes.save()
        self.hits.save()
