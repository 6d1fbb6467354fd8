"""Storing a batch of records: whole or not at all, and never twice."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain

from memobs.core import clock
from memobs.core.errors import StoreError
from memobs.core.events import Event
from memobs.core.pacing import paced
from memobs.records.prepare import EntryKey, Preparer
from memobs.records.types import TEXT_ID, InventoryRecord, Record, Text
from memobs.store.engines.database import Database
from memobs.store.schema.measures import NO_SYSTEM, Measure
from memobs.store.write import receipts
from memobs.store.write.entry_cache import EntryCache
from memobs.store.write.erasure_filter import masked
from memobs.store.write.event_rows import EventRows
from memobs.store.write.fold import Fold
from memobs.store.write.fold.changes import Changes
from memobs.store.write.fold.listing import MAX_CACHED
from memobs.store.write.receipts import Receipt
from memobs.store.write.share import BeyondShareError, Numbers, Share
from memobs.store.write.tally import Tally

_NUMBERED = ("last_entry", "last_version")
_STATE = ("revision", "EXISTS (SELECT 1 FROM event_store WHERE is_full)", *_NUMBERED)
# Numbers that were reserved and not used are given back, unless another writer has reserved more.
_ADVANCE = "UPDATE memobs_state SET revision = revision + 1, " + ", ".join(
    f"{name} = CASE WHEN {name} = ? THEN ? ELSE {name} END" for name in _NUMBERED
)
_KEPT = 8_000
"""Entries that stay cached from one batch to the next."""


class Writer:
    def __init__(
        self, db: Database, max_hits: int, unresolved_listings: set[tuple[object, ...]] | None = None
    ) -> None:
        self.db = db
        self._max_hits = max_hits
        self._cache = EntryCache(db)
        self._revision: int | None = None
        self._unresolved_listings = set() if unresolved_listings is None else unresolved_listings
        """The listings in which an id could mean several entries. They remove nothing.

        It is kept between transactions, because a long listing takes several.
        """

    def read_ahead(self, preparer: Preparer, events: Iterable[Event]) -> None:
        """Fetch the texts that *events* recall, so that *preparer* need only hash them. It takes no lock."""
        preparer.stored_texts = {}
        named = (key for event in paced(events) for key in preparer.entries_named(event))
        # An entry that is known by its text may get another name before the hit is stored.
        if not (keys := [key for key in named if key[2] and not key[2].startswith(TEXT_ID)]):
            return
        with suppress(StoreError), self.db.reading():  # The write that follows reports a failure.
            counters = self.db.select(["name"], "label_values WHERE label = 'counter' AND name <> 'reported'")
            # Stored counts are of use only if no other counter has made any.
            if all(name == preparer.counter for (name,) in counters):
                preparer.stored_texts = self._stored_texts(_storable(keys), preparer.stores_text)

    def has_stored(self, receipt: Receipt) -> bool:
        return receipts.has_stored(self.db, receipt)

    def write(
        self,
        records: Sequence[Record],
        receipt: Receipt | None = None,
        lost: Mapping[str, int] | None = None,
        unhurried: bool = False,
    ) -> list[Record]:
        """Store *records* and the counts of *lost* events. Gives the records that were not there already.

        Whatever they said of an erased owner is gone from what is stored and from what is given back.
        """
        with self.db.writing(unhurried):
            records, fresh = self._admit(records, receipt)
            if fresh is None:
                return records
            revision = self.fold(fresh, lost or {})
        self._revision = revision
        if not (records and isinstance(records[-1], InventoryRecord) and records[-1].size is None):
            self._unresolved_listings.clear()
        return fresh

    def fold(self, records: Sequence[Record], lost: Mapping[str, int], share: Share | None = None) -> int:
        """Apply new records, in order of time, inside the caller's transaction. Gives the new revision.

        With a *share*, other writers are at work too, and it may raise `BeyondShareError`.
        """
        db, cache = self.db, self._cache
        ((revision, is_full, *last),) = db.select(_STATE, "memobs_state")
        if revision != self._revision or len(cache.entries) > MAX_CACHED:
            cache.clear()
        # Until the commit, the cached entries hold changes that may yet be rolled back.
        self._revision, cache.share = None, share
        entries, versions = (
            Numbers(number, partial(share.reserve, name) if share else None)
            for name, number in zip(_NUMBERED, last, strict=True)
        )
        tally, lost = Tally(db), Counter(lost)
        fold = Fold(Changes(db, cache, tally, entries, versions), self._unresolved_listings)
        rows = EventRows(db, fold, tally, self._max_hits, share)
        rows.add(records)
        if is_full:
            lost["backlog_full"] += len(rows)
        else:
            rows.insert()
        for reason, count in lost.items():
            tally.add(NO_SYSTEM, Measure.DROPPED, clock.now(), reason, count)

        # This locks the row. From here to the commit, writers with shares take turns.
        db.execute(_ADVANCE, [entries.reserved, entries.last, versions.reserved, versions.last])
        new_values = rows.segments.save()
        if (tally.save() or new_values) and share:
            raise BeyondShareError  # The places of labels are given out by one writer at a time.
        return int(revision) + 1

    def _admit(
        self, records: Sequence[Record], receipt: Receipt | None
    ) -> tuple[list[Record], list[Record] | None]:
        """Give the records without erased owners, and those that are new: None if the batch is not."""
        db = self.db
        if db.value("SELECT database_id FROM memobs_state") != db.id:
            raise StoreError(f"{db.name} was replaced while it was open")
        records = masked(db, records)
        return records, receipts.unseen(db, records) if not receipt or receipts.accept(db, receipt) else None

    def _stored_texts(self, keys: list[EntryKey], with_content: bool) -> Mapping[EntryKey, Text]:
        """Fetch whole entries, which `write` then uses unless another writer has written meanwhile."""
        revision = self.db.value("SELECT revision FROM memobs_state")
        if revision != self._revision or len(self._cache.entries) > _KEPT:
            self._cache.clear()
        self._revision = revision
        self._cache.read_ahead(keys, with_content)
        return self._cache.texts


def _storable(keys: list[EntryKey]) -> list[EntryKey]:
    """Leave out the keys that no database would take. Their entries are stored under other names."""
    if all(map(str.isprintable, chain.from_iterable(keys))):
        return keys
    return [key for key in keys if "".join(key).isprintable()]
