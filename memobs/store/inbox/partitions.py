"""Dividing records into partitions that can be folded side by side.

A system belongs to a lane, and each of its owners to a bucket of that lane. A bucket is one partition.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

from memobs.core.owners import user_of
from memobs.records.types import InventoryRecord, OutcomeRecord, Record, TraceRecord, WriteRecord

# Rows in the inbox are filed by these two numbers. A change would only cost time, as `Share` checks again.
LANES, BUCKETS = 8, 16

WHOLE_LANE = -1
"""The bucket of records that may concern any owner. Later rows of the lane wait for them."""
LONG_LISTING = -2
"""The bucket of the pieces of a long listing. They need the whole lane too, and later rows go first."""

PIECE = 5_000
"""Changed entries in one piece."""


class Part(NamedTuple):
    lane: int
    bucket: int
    records: list[Record]


def lane_of(system: str) -> int:
    return crc32(system.encode()) % LANES


@lru_cache(10_000)
def bucket_of(owner: str | None) -> int:
    """A user has one bucket under every tenant, since a name without its tenant may mean any of them."""
    return crc32(user_of(owner).encode()) % BUCKETS if owner else WHOLE_LANE


def divide(records: Sequence[Record]) -> Iterator[Part]:
    """Group records that are in order of time. If one needs its whole lane, the lane's are kept together."""
    lanes: defaultdict[int, list[Record]] = defaultdict(list)
    pieces = []
    for record in records:
        if isinstance(record, InventoryRecord) and len(record.entries) + len(record.unchanged) > PIECE:
            pieces += [Part(lane_of(record.stamp.system), LONG_LISTING, [each]) for each in _pieces(record)]
        else:
            lanes[lane_of(record.stamp.system)].append(record)
    for lane, theirs in lanes.items():
        buckets: defaultdict[int, list[Record]] = defaultdict(list)
        for record in theirs:
            buckets[_bucket_for(record)].append(record)
        for bucket, together in ({WHOLE_LANE: theirs} if WHOLE_LANE in buckets else buckets).items():
            yield Part(lane, bucket, together)
    yield from pieces


def _bucket_for(record: Record) -> int:
    owners = {record.stamp.owner}
    if isinstance(record, OutcomeRecord):
        return max(0, bucket_of(record.stamp.owner))  # It touches no entry, so any bucket will do.
    if isinstance(record, TraceRecord):
        owners.update(hit.key[1] for hit in record.hits)
    elif isinstance(record, WriteRecord):
        owners = {decision.owner for decision in record.decisions}
    else:
        owners.update(memory.owner for memory in record.entries if memory.owner)
    buckets = set(map(bucket_of, owners))
    return buckets.pop() if len(buckets) == 1 else WHOLE_LANE


def _pieces(listing: InventoryRecord) -> Iterator[InventoryRecord]:
    while len(listing.entries) > PIECE:
        piece, listing = listing.split(PIECE)
        yield piece
    yield listing
