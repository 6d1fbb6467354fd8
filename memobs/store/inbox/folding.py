"""Folding the inbox. A transaction leases some partitions, folds their oldest rows, and deletes them.

A lease is an advisory lock, so the server ends it when its holder dies, or is silent for a minute.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import Enum
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple, cast

from memobs.core import log
from memobs.core.errors import StoreError
from memobs.records.types import Record
from memobs.store.engines.database import Database
from memobs.store.inbox.encoding import decode
from memobs.store.inbox.partitions import BUCKETS, LONG_LISTING, WHOLE_LANE, bucket_of, lane_of
from memobs.store.write import waits
from memobs.store.write.batch import Writer
from memobs.store.write.share import BeyondShareError, Share

if TYPE_CHECKING:
    from memobs.store.engines.postgres import Postgres

_AT_ONCE = 2_000
"""Events in one transaction, unless a single row has more."""
_LOOKED_AT = 5_000
_ALL_BUCKETS = frozenset([*range(BUCKETS), WHOLE_LANE])


class Progress(Enum):
    FOLDED = "folded"
    LEASED = "leased"
    """Rows are waiting, and other folders have the leases that they need."""
    EMPTY = "empty"


class _Row(NamedTuple):
    pk: int
    lane: int
    bucket: int
    events: int
    received_at: int


class _Leased:
    """The `Share` of one transaction."""

    def __init__(self, lane: int, buckets: Collection[int], beside: Database) -> None:
        self._lane, self._buckets, self._beside = lane, buckets, beside

    def require(self, system: str, owner: str) -> None:
        if bucket_of(owner) not in self._buckets or lane_of(system) != self._lane:
            raise BeyondShareError

    def reserve(self, column: str, count: int) -> int:
        with self._beside.writing(alone=False):
            raised = f"UPDATE memobs_state SET {column} = {column} + ? RETURNING {column}"
            return int(self._beside.value(raised, [count]))


class Folder:
    """Folds rows through the connection *db*. It reserves numbers through a second one, *beside*."""

    def __init__(self, db: Database, beside: Database, max_hits: int) -> None:
        self._db, self._beside = cast("Postgres", db), beside
        self._unresolved: set[tuple[object, ...]] = set()
        self._writer = Writer(db, max_hits, self._unresolved)
        self._listed_last = False

    def step(self) -> Progress:
        """Fold one batch, if there is any that can be leased."""
        waiting = self._waiting()
        queues = list(dict.fromkeys((row.lane, row.bucket == LONG_LISTING) for row in waiting))
        # The pieces of a listing and the other rows take turns, so that neither holds up the other.
        for lane, listing in sorted(queues, key=lambda queue: queue[1] == self._listed_last):
            try:
                folded = self._fold_leased(lane, listing, _next_rows(waiting, lane, listing))
            except StoreError:
                raise
            except BeyondShareError:
                folded = self._fold_alone(lane, listing)
            except Exception as error:
                log.bug(error, "folding the inbox")
                folded = self._fold_alone(lane, listing)
            if folded:
                self._listed_last = listing
                return Progress.FOLDED
        return Progress.LEASED if waiting else Progress.EMPTY

    def drain(self) -> None:
        """Fold all that is in the inbox now. It needs no second connection."""
        newest = self._db.value("SELECT max(pk) FROM inbox")
        while (waiting := self._waiting()) and waiting[0].pk <= newest:
            self._fold_alone(waiting[0].lane, waiting[0].bucket == LONG_LISTING)

    def _waiting(self, lane: int | None = None) -> list[_Row]:
        """The oldest rows. The pieces of a listing are few, so they hide no others."""
        where = "" if lane is None else f"WHERE lane = {lane:d}"
        select = f"SELECT {', '.join(_Row._fields)} FROM inbox {where} ORDER BY pk LIMIT {_LOOKED_AT}"
        return list(map(_Row._make, self._db.query(select)))

    def _fold_leased(self, lane: int, listing: bool, rows: list[_Row]) -> bool:
        if not rows:
            return False
        with self._db.sharing():
            if not (buckets := self._lease(lane, rows)):
                return False
            # Read again, since another folder may have taken some rows before it gave up the lease.
            rows = _next_rows(self._waiting(lane), lane, listing, whole=WHOLE_LANE in buckets)
            mine = _batch(row for row in rows if listing or row.bucket in buckets)
            return self._fold(mine, _Leased(lane, buckets, self._beside))

    def _fold_alone(self, lane: int, listing: bool) -> bool:
        with self._db.writing(unhurried=True):
            return self._fold(_batch(_next_rows(self._waiting(lane), lane, listing, whole=True)), None)

    def _lease(self, lane: int, rows: list[_Row]) -> Collection[int]:
        """Lease the whole lane if the first row needs that, or else enough free buckets to fill a batch."""
        first = lane * (BUCKETS + 1) + 1
        if rows[0].bucket < 0:
            if not self._db.lease(first + WHOLE_LANE):
                return ()
            for bucket in range(BUCKETS):
                self._db.lease(first + bucket, wait=True)
            return _ALL_BUCKETS
        sizes: Counter[int] = Counter()
        for row in rows:
            sizes[row.bucket] += row.events
        leased: dict[int, int] = {}
        for bucket, size in sizes.items():
            if sum(leased.values()) < _AT_ONCE and self._db.lease(first + bucket):
                leased[bucket] = size
        return leased

    def _fold(self, rows: list[_Row], share: Share | None) -> bool:
        if not rows:
            return False
        taken = "DELETE FROM inbox WHERE pk = ANY(?) RETURNING listing, unresolved, events, records"
        found = self._db.query(taken, [[row.pk for row in rows]])
        records, lost = _decoded([row[2:] for row in found])
        listing, unresolved, *_ = found[0]
        self._unresolved.clear()
        if unresolved:
            self._unresolved.update(record.stamp[:3] for record in records)
        if share:
            self._writer.fold(records, lost, share)
        else:
            self._fold_around_bugs(records, lost)
        if listing and (self._unresolved or not records):
            self._db.execute("UPDATE inbox SET unresolved = TRUE WHERE listing = ?", [listing])
        waits.note(self._db, waits.INBOX, rows[0].received_at)
        return True

    def _fold_around_bugs(self, records: Sequence[Record], lost: Mapping[str, int]) -> None:
        """Halve a batch that meets a bug until the record at fault is alone, and drop that one."""
        try:
            with self._db.savepoint():
                self._writer.fold(records, lost)
        except StoreError:
            raise
        except Exception as error:
            if not records:
                raise
            if len(records) == 1:
                log.bug(error, "folding an event")
                self._unresolved.add(records[0].stamp[:3])
                self._writer.fold([], Counter(lost) + Counter(internal_error=1))
            else:
                self._fold_around_bugs(records[: len(records) // 2], lost)
                self._fold_around_bugs(records[len(records) // 2 :], {})


def drain(db: Database, max_hits: int) -> None:
    if db.dialect == "postgresql":
        Folder(db, db, max_hits).drain()


def _next_rows(waiting: list[_Row], lane: int, listing: bool, whole: bool = False) -> list[_Row]:
    """The rows of a lane whose turn has come. With the *whole* lane leased, none waits for another."""
    rows = [row for row in waiting if row.lane == lane]
    if listing:
        return [row for row in rows[:1] if row.bucket == LONG_LISTING]
    rows = [row for row in rows if row.bucket != LONG_LISTING]
    return rows if whole else list(takewhile(lambda row: row.bucket != WHOLE_LANE, rows)) or rows[:1]


def _batch(rows: Iterable[_Row]) -> list[_Row]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        if (size := size + row.events) >= _AT_ONCE:
            break
    return batch


def _decoded(rows: list[tuple[int, str]]) -> tuple[list[Record], Counter[str]]:
    """Give the rows' records in order of time, and their losses. A row that cannot be read is one."""
    records: list[Record] = []
    lost: Counter[str] = Counter()
    for events, text in rows:
        try:
            theirs, counts = decode(text)
        except Exception as error:
            log.bug(error, "reading the inbox")
            theirs, counts = [], {"internal_error": events}
        records += theirs
        lost.update(counts)
    return sorted(records, key=lambda record: record.stamp[:2]), lost
