"""The rows and the counts that each record leaves."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter, methodcaller
from typing import Any, NamedTuple

from memobs import clock
from memobs.clock import HOUR
from memobs.records.scrubber import TRUNCATED
from memobs.records.types import InventoryRecord, OutcomeRecord, Record, Stamp, TraceRecord, WriteRecord
from memobs.store.engines.database import Database, to_json
from memobs.store.schema.measures import LATENCY_BUCKETS, NO_SYSTEM, TOKEN_BUCKETS, Measure, TraceFlag
from memobs.store.schema.rows import (
    DECISION_COLUMNS,
    OUTCOME_COLUMNS,
    TRACE_COLUMNS,
    HitFlag,
)
from memobs.store.write.fold import Fold
from memobs.store.write.tally import Tally, buckets


class _Outline(NamedTuple):
    """The fields by which traces are grouped for counting. A batch has few groups, which saves time."""

    system: str
    hour: int
    counter: str
    status: str
    retrieved: int
    injected: int
    assumed: bool
    scored: bool
    flat: bool
    stale: bool
    cross_owner: bool


_IS_CUT = methodcaller("endswith", TRUNCATED)
_IS_CROSS_OWNER = attrgetter("cross_owner")


class EventRows:
    """Collects one transaction's records, which must come in order of time."""

    def __init__(self, db: Database, fold: Fold, tally: Tally, max_hits: int) -> None:
        self._db, self._fold, self._tally, self._max_hits = db, fold, tally, max_hits
        self._traces: list[tuple[Any, ...]] = []
        self._decisions: list[tuple[Any, ...]] = []
        self._outcomes: list[tuple[Any, ...]] = []
        self._alike: defaultdict[tuple[Any, ...], list[TraceRecord]] = defaultdict(list)
        self._empty: list[Stamp] = []

    def add(self, record: Record) -> None:
        if record.stamp.misdated:
            self._tally.add(NO_SYSTEM, Measure.MISDATED, clock.now(), record.stamp.misdated)
        if isinstance(record, TraceRecord):
            self._add_trace(record)
        elif isinstance(record, WriteRecord):
            self._add_write(record)
        elif isinstance(record, InventoryRecord):
            self._fold.listed(record)
        else:
            self._add_outcome(record)

    def save(self) -> None:
        self._fold.save()
        for outline, traces in self._alike.items():
            self._count_traces(_Outline(*outline), traces)
        self._count_stocked()
        self._db.insert("assemble_traces", TRACE_COLUMNS, self._traces)
        self._db.insert("memory_decisions", DECISION_COLUMNS, self._decisions)
        self._db.insert("turn_outcomes", OUTCOME_COLUMNS, self._outcomes)

    def _add_trace(self, trace: TraceRecord) -> None:
        stamp, hits, scores = trace.stamp, trace.hits, trace.scores
        at, marks = stamp.at, list[int](trace.reached)
        injected, stale, foreign = sum(marks), 0, sum(map(_IS_CROSS_OWNER, hits))
        versions, outdated = self._fold.recalled(trace)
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
                *(trace.tokens, trace.counter, packed, stale, foreign, flat),
            )
        )

        outline = (trace.status, len(hits), injected, trace.assumed, scored, flat, stale > 0, foreign > 0)
        self._alike[stamp.system, at - at % HOUR, trace.counter, *outline].append(trace)
        if not hits and trace.status == "ok":
            self._empty.append(stamp)

    def _count_traces(self, like: _Outline, traces: list[TraceRecord]) -> None:
        def add(measure: Measure, labels: str, amount: float = len(traces)) -> None:
            self._tally.add(like.system, measure, like.hour, labels, amount)

        add(Measure.TRACES, like.status)
        self._count_latencies(like.system, like.hour, "recall", [trace.latency for trace in traces])
        if like.status != "ok":
            return
        add(Measure.HITS, "retrieved", like.retrieved * len(traces))
        add(Measure.HITS, "injected", like.injected * len(traces))
        if tokens := [trace.tokens for trace in traces if trace.tokens is not None]:
            add(Measure.TOKENS, self._tally.label("counter", like.counter), sum(tokens))
            for bound, count in buckets(TOKEN_BUCKETS, tokens).items():
                add(Measure.TOKEN_BUCKET, bound, count)
        observed = like.retrieved and not like.assumed
        for flag, true in (
            (TraceFlag.EMPTY, not like.retrieved),
            (TraceFlag.OBSERVED, observed),
            (TraceFlag.NOT_INJECTED, observed and not like.injected),
            (TraceFlag.SCORED, like.scored),
            (TraceFlag.FLAT_SCORES, like.flat),
            (TraceFlag.STALE, like.stale),
            (TraceFlag.CROSS_OWNER, like.cross_owner),
        ):
            if true:
                add(Measure.TRACE_FLAGS, flag)

    def _add_write(self, write: WriteRecord) -> None:
        stamp = write.stamp
        self._count_latencies(stamp.system, stamp.at, "write", [write.latency])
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
                    *(to_json(d.replaces) if d.replaces else None, d.scope, d.kind, d.echo),
                )
            )
            self._tally.add(
                stamp.system, Measure.DECISIONS, stamp.at, f"{d.status}\t{d.op or ''}\t{d.cause or ''}"
            )
            if d.echo:
                self._tally.add(stamp.system, Measure.ECHOES, stamp.at)

    def _add_outcome(self, outcome: OutcomeRecord) -> None:
        stamp = outcome.stamp
        self._outcomes.append((*_event(stamp, _cut(outcome.answer)), outcome.success, outcome.answer))
        label = {True: "success", False: "failure", None: "unknown"}[outcome.success]
        self._tally.add(stamp.system, Measure.OUTCOMES, stamp.at, label)

    def _count_latencies(self, system: str, at: int, of: str, latencies: list[float | None]) -> None:
        if known := [seconds for seconds in latencies if seconds is not None]:
            self._tally.add(system, Measure.LATENCY, at, of, sum(known))
            for bound, count in buckets(LATENCY_BUCKETS, known).items():
                self._tally.add(system, Measure.LATENCY_BUCKET, at, f"{of}\t{bound}", count)

    def _count_stocked(self) -> None:
        """Count the empty recalls of owners who had entries. A new owner's are always empty."""
        keys = list({(stamp.system, stamp.owner or "", stamp.at) for stamp in self._empty})
        join = (
            "WHERE EXISTS (SELECT 1 FROM memory_entries WHERE system = k0 AND owner = k1 "
            "AND live_since < k2 AND (removed_at IS NULL OR removed_at > k2))"
        )
        stocked = set(map(tuple, self._db.select_for(keys, ["k0", "k1", "k2"], join)))
        for stamp in self._empty:
            if (stamp.system, stamp.owner or "", stamp.at) in stocked:
                self._tally.add(stamp.system, Measure.TRACE_FLAGS, stamp.at, TraceFlag.EMPTY_WITH_ENTRIES)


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


def _cut(*texts: str | None) -> bool:
    return any(map(_IS_CUT, filter(None, texts)))
