"""The rows and the counts that each record leaves."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from operator import attrgetter, methodcaller
from typing import Any, cast
from zlib import crc32

from memobs.core import clock
from memobs.core.events import DEFAULT_SYSTEM
from memobs.core.pacing import paced
from memobs.records.scrubber import TRUNCATED
from memobs.records.types import (
    InventoryRecord,
    OutcomeRecord,
    Record,
    Stamp,
    TraceHit,
    TraceRecord,
    WriteRecord,
)
from memobs.store.engines.database import Database, to_json
from memobs.store.schema.measures import NO_SYSTEM, Measure, TraceFlag
from memobs.store.schema.rows import EVENT_TABLES, HitFlag
from memobs.store.write.counts.activity import Activities, Activity
from memobs.store.write.counts.bulk_deletes import BulkDeletes
from memobs.store.write.counts.decisions import DecisionCounts, count_write_tokens
from memobs.store.write.counts.segments import Segments
from memobs.store.write.counts.traces import TraceCounts, count_latencies
from memobs.store.write.erasure_filter import PLACEHOLDER
from memobs.store.write.fold import Fold
from memobs.store.write.share import Share
from memobs.store.write.tally import Tally

_IS_CUT = methodcaller("endswith", TRUNCATED)
_IS_CROSS_OWNER = attrgetter("cross_owner")
_FLAGS = (
    *(TraceFlag.SCORED, TraceFlag.FLAT_SCORES, TraceFlag.STALE, TraceFlag.CROSS_OWNER),
    *(TraceFlag.RANKED, TraceFlag.SAME_TOP, TraceFlag.PASSED_OVER),
)


class EventRows:
    """Stores one transaction's records, which must come in order of time."""

    def __init__(self, db: Database, fold: Fold, tally: Tally, max_hits: int, share: Share | None) -> None:
        self._db, self._fold, self._tally, self._max_hits = db, fold, tally, max_hits
        self._traces: list[tuple[Any, ...]] = []
        self._decisions: list[tuple[Any, ...]] = []
        self._outcomes: list[tuple[Any, ...]] = []
        self._has_default = True
        self.segments, self._activities = Segments(db, tally), Activities(db, share)
        self._bulk_deletes = BulkDeletes(db, tally, self._activities)
        self._trace_counts = TraceCounts(db, tally, self.segments)
        self._decision_counts = DecisionCounts(db, tally, self.segments, self._activities, self._bulk_deletes)

    def __len__(self) -> int:
        return len(self._traces) + len(self._decisions) + len(self._outcomes)

    def add(self, records: Sequence[Record]) -> None:
        """Fold and count the records, and make their rows."""
        self._fold.load_for(records)
        systems = {r.stamp.system for r in records if type(r) is not OutcomeRecord}.union(self._tally.systems)
        self._has_default = DEFAULT_SYSTEM in systems or not systems
        self._activities.load((r.stamp.owner or "", r.stamp.system) for r in records)
        for system, at in {
            r.stamp.system: r.stamp.at for r in reversed(records) if not r.stamp.misdated
        }.items():
            self._activities.of(None, system, at)  # This row says when the system began.
        for record in paced(records):
            self._add(record)
        self._settle()
        self._trace_counts.save()

    def insert(self) -> None:
        for table, rows in zip(EVENT_TABLES, (self._traces, self._decisions, self._outcomes), strict=True):
            # An erased owner's events have been counted, and hold nothing else.
            kept = [row for row in rows if row[0] != PLACEHOLDER]
            self._db.insert(table, EVENT_TABLES[table]._fields, kept)

    def _add(self, record: Record) -> None:
        if record.stamp.misdated:
            self._tally.add(NO_SYSTEM, Measure.MISDATED, clock.now(), record.stamp.misdated)
        if isinstance(record, TraceRecord):
            self._add_trace(self._fold.hits.with_owners(record))
        elif isinstance(record, WriteRecord):
            self._add_write(record)
        elif isinstance(record, InventoryRecord):
            self._add_inventory(record)
        else:
            self._add_outcome(record)

    def _settle(self) -> None:
        """Save the entries, and what depends on them."""
        self._fold.save()
        self._decision_counts.save()
        self._activities.save()

    def _add_inventory(self, inventory: InventoryRecord) -> None:
        self._settle()
        if self._fold.listed(inventory):
            self._bulk_deletes.listed(inventory.stamp)

    def _add_trace(self, trace: TraceRecord) -> None:
        stamp, hits, scores = trace.stamp, trace.hits, trace.scores
        marks = list[int](trace.reached)
        injected, stale, foreign = sum(marks), 0, sum(map(_IS_CROSS_OWNER, hits))
        versions, outdated = self._fold.hits.recalled(trace)
        for i in outdated:
            stale += marks[i]
            marks[i] += HitFlag.STALE
        if foreign:
            marks = [
                mark + HitFlag.CROSS_OWNER * hit.cross_owner for mark, hit in zip(marks, hits, strict=True)
            ]
        distinct = set(scores)
        scored = len(hits) >= 3 and None not in distinct
        # Copies of one text rightly share a score.
        flat = scored and len(distinct) == 1 and len({hit.digest or hit.key for hit in hits}) >= 3
        packed = _pack(versions, scores, trace.hit_tokens, marks, limit=self._max_hits)
        self._traces.append(
            (
                *_event(stamp, len(hits) > self._max_hits or _cut(trace.query, trace.error)),
                *(trace.query, trace.status, trace.error, trace.latency, trace.assumed, len(hits), injected),
                *(trace.tokens, trace.counter, packed, stale, foreign, flat, _tags(stamp)),
            )
        )

        owner = self._activities.of(stamp.owner, stamp.system, stamp.at)
        owner.recalled_at = max(stamp.at, owner.recalled_at or 0)
        ranked = same_top = passed_over = False
        if hits and trace.status == "ok":
            new_query, same_top = _compare_with_last(owner, trace, versions[0])
            ranked = new_query and scored and len(distinct) > 1
            for hit in _unfairly_dropped(trace, same_top) if 0 < injected < len(hits) else ():
                passed_over |= self._fold.hits.passed_over(hit, stamp.at)
            self._follow_bulk_delete(owner, trace)
        shown = (scored, flat, stale, foreign, ranked, ranked and same_top, passed_over)
        self._trace_counts.add(trace, injected, list(compress(_FLAGS, shown)))

    def _follow_bulk_delete(self, owner: Activity, trace: TraceRecord) -> None:
        if self._decision_counts.has_bulk_delete:
            self._settle()
            self._activities.of(owner.owner, owner.system, trace.stamp.at)  # It may change again.
        if owner.deleted_at:
            self._bulk_deletes.recalled(owner, trace.stamp.at, map(self._fold.hits.entry_of, trace.hits))

    def _add_write(self, write: WriteRecord) -> None:
        stamp = write.stamp
        count_latencies(self._tally, stamp.system, stamp.at, "write", [write.latency])
        if write.input_tokens or write.output_tokens:
            count_write_tokens(self._tally, write)
        for d in write.decisions:
            entry = self._fold.decided(d, stamp)
            # Filed under the entry's owner if it names none, so that erasing that owner reaches it.
            own = stamp._replace(
                event_id=d.event_id, owner=d.owner or (entry.owner if entry else None) or None
            )
            after, before = (text.content if text else None for text in (d.text, d.before))
            self._decisions.append(
                (
                    *_event(own, _cut(after, before, d.reason, d.error)),
                    *(d.op, d.status, d.cause, d.reason, d.evidence, d.error, write.latency),
                    *(d.memory and d.memory.id, entry and entry.pk, after, before, d.text and d.text.digest),
                    *(to_json(d.replaces) if d.replaces else None, d.scope, d.kind, d.echo, _tags(stamp)),
                    d.message,
                )
            )
            self._decision_counts.add(own, d, entry)

    def _add_outcome(self, outcome: OutcomeRecord) -> None:
        stamp = outcome.stamp
        self._outcomes.append(
            (*_event(stamp, _cut(outcome.answer)), outcome.success, outcome.answer, _tags(stamp))
        )
        if stamp.system == DEFAULT_SYSTEM and not self._has_default:
            # It named no system, its turn is not known, and there are several. Counting it would invent one.
            self._tally.add(NO_SYSTEM, Measure.UNRESOLVED, stamp.at)
            return
        label = {True: "success", False: "failure", None: "unknown"}[outcome.success]
        self._tally.add(stamp.system, Measure.OUTCOMES, stamp.at, label, 1, self.segments.of(stamp))


def _compare_with_last(owner: Activity, trace: TraceRecord, top: int | None) -> tuple[bool, bool]:
    """Tell whether the owner's last trace had another query, and whether it had the same first hit."""
    # Where no query is kept, other scores stand for another query.
    query = crc32((trace.query or repr(trace.scores)).encode()) % 2**16
    compared = owner.query_hash not in (None, query), top is not None and top == owner.top_version
    owner.query_hash, owner.top_version = query, top
    return compared


def _unfairly_dropped(trace: TraceRecord, same_order: bool) -> list[TraceHit]:
    """Pick the hits that were left out of the prompt though a worse one was injected.

    Hits with no scores count if they came in the *same_order* as last time, as the lines of a file do.
    """
    dropped = [i for i, injected in enumerate(trace.reached) if not injected]
    if None in trace.scores:
        return [trace.hits[i] for i in dropped if same_order and trace.scores[i] is None]
    scores = cast("Sequence[float]", trace.scores)
    sign = 1 if scores[0] >= scores[-1] else -1  # Some stores give distances.
    worst_kept = min(sign * score for score in compress(scores, trace.reached))
    return [trace.hits[i] for i in dropped if sign * scores[i] > worst_kept]


def _pack(*columns: Sequence[Any], limit: int) -> str:
    """The hits as JSON, with scores to nine digits. One ``%`` is three times as fast as the encoder."""
    count = min(len(columns[0]), limit)
    values: list[Any] = [None] * (4 * count)
    for place, column in enumerate(columns):
        values[place::4] = column[:count]
    try:
        return "[" + ("[%d,%.9g,%d,%d]," * count % tuple(values))[:-1] + "]"
    except TypeError:  # Something is null.
        return to_json([(*hit[:3], int(hit[3])) for hit in zip(*columns, strict=True)][:count])


def _event(stamp: Stamp, truncated: bool) -> tuple[Any, ...]:
    trace_id = None if stamp.span is None else f"{stamp.span.trace_id:032x}"
    return (
        stamp.event_id,
        stamp.at,
        stamp.system,
        stamp.owner,
        stamp.turn,
        stamp.conversation,
        trace_id,
        truncated,
    )


def _tags(stamp: Stamp) -> str | None:
    return to_json(dict(stamp.tags)) if stamp.tags else None


def _cut(*texts: str | None) -> bool:
    return any(map(_IS_CUT, filter(None, texts)))
