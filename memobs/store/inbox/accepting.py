"""Appending prepared records to the inbox. No other writer is waited for."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence

from memobs.core import clock
from memobs.core.errors import BacklogFullError
from memobs.records.prepare import EntryKey
from memobs.records.types import InventoryRecord, Record, Text
from memobs.store.engines.database import Database
from memobs.store.inbox.encoding import encode
from memobs.store.inbox.partitions import LONG_LISTING, Part, divide
from memobs.store.write.batch import Writer
from memobs.store.write.entry_cache import stored_texts
from memobs.store.write.receipts import Receipt

_COLUMNS = ("lane", "bucket", "events", "received_at", "listing", "unresolved", "records")


class InboxWriter(Writer):
    """Admits records as any writer does, and leaves the folding to a `Folder`."""

    def __init__(self, db: Database, max_hits: int, max_backlog: int) -> None:
        super().__init__(db, max_hits)
        self._max_backlog, self._backlog, self._count_again_at = max_backlog, 0, 0.0

    def write(
        self,
        records: Sequence[Record],
        receipt: Receipt | None = None,
        lost: Mapping[str, int] | None = None,
        unhurried: bool = False,
    ) -> list[Record]:
        """Raises `BacklogFullError` if the inbox is full."""
        db, now = self.db, clock.now()
        if records and self._waiting() >= self._max_backlog:
            raise BacklogFullError(f"{self._max_backlog:,} events are waiting in the inbox of {db.name}")
        with db.writing(unhurried, alone=False):
            records, fresh = self._admit(records, receipt)
            if fresh is None:
                return records
            rows = [_row(part, now, {}) for part in divide(fresh)]
            db.insert("inbox", _COLUMNS, [*rows, _row(Part(0, 0, []), now, lost)] if lost else rows)
        self._backlog += len(fresh)
        return fresh

    def _waiting(self) -> int:
        """About how many events wait. Counting reads them all, so it gets a hundredth of the time."""
        if (began := time.monotonic()) >= self._count_again_at:
            self._backlog = int(self.db.value("SELECT sum(events) FROM inbox") or 0)
            self._count_again_at = began + 100 * (time.monotonic() - began)
        return self._backlog

    def _stored_texts(self, keys: list[EntryKey], with_content: bool) -> Mapping[EntryKey, Text]:
        return stored_texts(self.db, keys, with_content)


def _row(part: Part, now: int, lost: Mapping[str, int]) -> tuple[object, ...]:
    size = sum(max(1, len(r.entries)) if isinstance(r, InventoryRecord) else 1 for r in part.records)
    listing = repr(part.records[0].stamp[:2]) if part.bucket == LONG_LISTING else None
    return part.lane, part.bucket, size, now, listing, False, encode(part.records, lost)
