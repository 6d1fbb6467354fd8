"""Storing a batch of records: whole or not at all, and never twice."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from memobs import clock
from memobs.errors import StoreError
from memobs.events import Event
from memobs.pacing import paced
from memobs.records.prepare import EntryKey, Preparer
from memobs.records.types import TEXT_ID, InventoryRecord, Record
from memobs.store.engines.database import Database, replacing
from memobs.store.schema.measures import NO_SYSTEM, Measure
from memobs.store.write.entry_cache import EntryCache
from memobs.store.write.erasure_filter import Mask
from memobs.store.write.event_rows import EventRows
from memobs.store.write.fold import MAX_CACHED, Fold
from memobs.store.write.tally import Tally

_STATE = ("database_id", "revision", "last_entry", "last_version", "EXISTS (SELECT 1 FROM erased_names)")
_KEPT = 8_000
"""Entries that stay cached from one batch to the next."""


class Receipt(NamedTuple):
    """Names a batch, so that retrying one whose commit went unconfirmed stores nothing."""

    writer: str
    batch: int
    waiting_since: int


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
        """Fetch the entries that *events* recall, so that *preparer* need only hash their texts.

        It takes no lock. `write` uses the same entries, unless another writer has written meanwhile.
        """
        preparer.stored_texts = {}
        named = (key for event in paced(events) for key in preparer.entries_named(event))
        # An entry that is known by its text may get another name before the hit is stored.
        if not (keys := [key for key in named if key[2] and not key[2].startswith(TEXT_ID)]):
            return
        with suppress(StoreError), self.db.reading():  # The write that follows reports a failure.
            revision = self.db.value("SELECT revision FROM memobs_state")
            if revision != self._revision or len(self._cache.entries) > _KEPT:
                self._cache.clear()
            self._revision = revision
            counters = self.db.select(["name"], "label_values WHERE label = 'counter' AND name <> 'reported'")
            # Stored counts are of use only if no other counter has made any.
            if all(name == preparer.counter for (name,) in counters):
                self._cache.read_ahead(_storable(keys), preparer.stores_text)
                preparer.stored_texts = self._cache.texts

    def has_stored(self, receipt: Receipt) -> bool:
        query = "SELECT 1 FROM writer_receipts WHERE writer = ? AND batch >= ?"
        return bool(self.db.query(query, receipt[:2]))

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
        db = self.db
        with db.writing(unhurried):
            ((id, revision, last_entry, last_version, any_erased),) = db.select(_STATE, "memobs_state")
            if id != db.id:
                raise StoreError(f"{db.name} was replaced while it was open")
            mask = Mask(db, records) if any_erased else None
            if mask:
                records = list(map(mask.apply, records))
            if receipt is not None and not self._accept(receipt):
                return list(records)
            if revision != self._revision or len(self._cache.entries) > MAX_CACHED:
                self._cache.clear()
            # Until the commit, the cached entries hold changes that may yet be rolled back.
            self._revision = None

            fresh = sorted(self._unseen(records), key=lambda record: record.stamp[:2])
            tally = Tally(db)
            fold = Fold(db, self._cache, tally, last_entry, last_version, self._unresolved_listings)
            EventRows(db, fold, tally, self._max_hits).store(fresh)
            if mask:
                mask.delete_rows()
            for reason, count in (lost or {}).items():
                tally.add(NO_SYSTEM, Measure.DROPPED, clock.now(), reason, count)
            tally.save()
            db.execute(
                "UPDATE memobs_state SET revision = ?, last_entry = ?, last_version = ?",
                [revision + 1, fold.last_entry, fold.versions.last],
            )
        self._revision = revision + 1
        if not (records and isinstance(records[-1], InventoryRecord) and records[-1].size is None):
            self._unresolved_listings.clear()
        return fresh

    def _accept(self, receipt: Receipt) -> bool:
        now, columns = clock.now(), ("writer", "batch", "stored_at", "lag")
        return bool(
            self.db.execute(
                f"INSERT INTO writer_receipts ({', '.join(columns)}) VALUES (?, ?, ?, ?) "
                f"{replacing(['writer'], columns)} WHERE writer_receipts.batch < excluded.batch",
                [receipt.writer, receipt.batch, now, max(0, now - receipt.waiting_since)],
            )
        )

    def _unseen(self, records: Sequence[Record]) -> list[Record]:
        offered = {(record.stamp.fingerprint,) for record in records if record.stamp.fingerprint}
        join = "CROSS JOIN seen_events WHERE fingerprint = k0"
        seen = set(map(tuple, self.db.select_for(list(offered), ["k0"], join)))
        self.db.insert("seen_events", ["fingerprint"], sorted(offered - seen))
        unseen = []
        for record in records:
            key = (record.stamp.fingerprint,)
            if key not in seen:
                unseen.append(record)
                if record.stamp.fingerprint:
                    seen.add(key)
        return unseen


def _storable(keys: list[EntryKey]) -> list[EntryKey]:
    """Leave out the keys that no database would take. Their entries are stored under other names."""
    if all(map(str.isprintable, chain.from_iterable(keys))):
        return keys
    return [key for key in keys if "".join(key).isprintable()]


def last_write(db: Database) -> tuple[int, int] | None:
    """When any process last stored a batch, and for how many microseconds that batch had waited."""
    rows = db.query(
        "SELECT stored_at, lag FROM writer_receipts WHERE stored_at <= ? ORDER BY stored_at DESC LIMIT 1",
        [clock.now() + clock.SKEW],
    )
    return (rows[0][0], rows[0][1]) if rows else None


def forget_old_writers(db: Database) -> None:
    """Delete receipts that are over a month old. Every process leaves one, and none retries for so long."""
    newest = "SELECT max(stored_at) FROM writer_receipts"
    with db.writing():
        db.execute(f"DELETE FROM writer_receipts WHERE stored_at < ({newest}) - ?", [30 * clock.DAY])
