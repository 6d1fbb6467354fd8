"""The rows and the counts that each record leaves."""

from __future__ import annotations

import json
from enum import IntFlag
from itertools import chain
from operator import attrgetter, methodcaller
from typing import Any

from memobs.store.database import Database
from memobs.store.ledger import Ledger
from memobs.store.measures import LATENCY_BUCKETS, TOKEN_BUCKETS, Measure, TraceFlag
from memobs.store.records import InventoryRecord, OutcomeRecord, Record, Stamp, TraceRecord, WriteRecord
from memobs.store.scrubber import TRUNCATED
from memobs.store.tally import Tally, bucket

_EVENT = ("event_id", "occurred_at", "system", "owner", "turn", "conversation", "trace_id", "truncated")
TRACE_COLUMNS = (
    *_EVENT, "query", "status", "error", "latency", "assumed", "retrieved", "injected", "tokens", "counter",
    "hits", "stale", "cross_owner", "flat_scores",
)  # fmt: skip
DECISION_COLUMNS = (
    *_EVENT, "op", "status", "cause", "reason", "evidence", "error", "latency", "memory_id", "entry",
    "text_after", "text_before", "digest", "replaces", "scope", "kind", "echo",
)  # fmt: skip
OUTCOME_COLUMNS = (*_EVENT, "success", "answer")

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False, ensure_ascii=False).encode


class Mark(IntFlag):
    """What is true of one hit in ``assemble_traces.hits``."""

    INJECTED = 1
    STALE = 2
    CROSS_OWNER = 4


_IS_CUT = methodcaller("endswith", TRUNCATED)
_IS_CROSS_OWNER = attrgetter("cross_owner")


class Rows:
    """Collects one transaction's records, which must come in order of time."""

    def __init__(self, db: Database, ledger: Ledger, tally: Tally, max_hits: int) -> None:
        self._db, self._ledger, self._tally, self._max_hits = db, ledger, tally, max_hits
        self._traces: list[tuple[Any, ...]] = []
        self._decisions: list[tuple[Any, ...]] = []
        self._outcomes: list[tuple[Any, ...]] = []
        self._empty: list[Stamp] = []

    def add(self, record: Record) -> None:
        if isinstance(record, TraceRecord):
            self._add_trace(record)
        elif isinstance(record, WriteRecord):
            self._add_write(record)
        elif isinstance(record, InventoryRecord):
            self._ledger.listed(record)
        else:
            self._add_outcome(record)

    def save(self) -> None:
        self._ledger.save()
        self._count_stocked()
        self._db.insert("assemble_traces", TRACE_COLUMNS, self._traces)
        self._db.insert("memory_decisions", DECISION_COLUMNS, self._decisions)
        self._db.insert("turn_outcomes", OUTCOME_COLUMNS, self._outcomes)

    def _add_trace(self, trace: TraceRecord) -> None:
        stamp, hits, scores = trace.stamp, trace.hits, trace.scores
        at, marks = stamp.at, list[int](trace.reached)
        injected, stale, foreign = sum(marks), 0, sum(map(_IS_CROSS_OWNER, hits))
        versions, outdated = self._ledger.recalled(trace)
        for i in outdated:
            stale += marks[i]
            marks[i] += Mark.STALE
        if foreign:
            marks = [mark + Mark.CROSS_OWNER * hit.cross_owner for mark, hit in zip(marks, hits, strict=True)]
        distinct = set(scores)
        scored = len(hits) >= 3 and None not in distinct
        # Copies of one text rightly share a score.
        flat = scored and len(distinct) == 1 and len({hit.digest or hit.key for hit in hits}) >= 3
        packed = _pack(list(zip(versions, scores, trace.hit_tokens, marks, strict=True))[: self._max_hits])
        self._traces.append(
            (
                *_event(stamp, len(hits) > self._max_hits or _cut(trace.query, trace.error)),
                *(trace.query, trace.status, trace.error, trace.latency, trace.assumed, len(hits), injected),
                *(trace.tokens, trace.counter, packed, stale, foreign, flat),
            )
        )

        add, system = self._tally.add, stamp.system
        add(system, Measure.TRACES, at, trace.status)
        self._count_latency(stamp, "recall", trace.latency)
        if trace.status != "ok":
            return
        add(system, Measure.HITS, at, "retrieved", len(hits))
        add(system, Measure.HITS, at, "injected", injected)
        if trace.tokens is not None:
            add(system, Measure.TOKENS, at, self._tally.label("counter", trace.counter), trace.tokens)
            add(system, Measure.TOKEN_BUCKET, at, bucket(TOKEN_BUCKETS, trace.tokens))
        observed = hits and not trace.assumed
        for flag, true in (
            (TraceFlag.EMPTY, not hits),
            (TraceFlag.OBSERVED, observed),
            (TraceFlag.NOT_INJECTED, observed and not injected),
            (TraceFlag.SCORED, scored),
            (TraceFlag.FLAT_SCORES, flat),
            (TraceFlag.STALE, stale),
            (TraceFlag.CROSS_OWNER, foreign),
        ):
            if true:
                add(system, Measure.TRACE_FLAGS, at, flag)
        if not hits:
            self._empty.append(stamp)

    def _add_write(self, write: WriteRecord) -> None:
        stamp = write.stamp
        self._count_latency(stamp, "write", write.latency)
        for d in write.decisions:
            entry = self._ledger.decided(d, stamp)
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
                    *(_encode(d.replaces) if d.replaces else None, d.scope, d.kind, d.echo),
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

    def _count_latency(self, stamp: Stamp, of: str, seconds: float | None) -> None:
        if seconds is not None:
            self._tally.add(stamp.system, Measure.LATENCY, stamp.at, of, seconds)
            self._tally.add(
                stamp.system, Measure.LATENCY_BUCKET, stamp.at, f"{of}\t{bucket(LATENCY_BUCKETS, seconds)}"
            )

    def _count_stocked(self) -> None:
        """A newcomer's recalls are empty by nature; those of an owner who has entries may be a fault."""
        keys = list({(stamp.system, stamp.owner or "", stamp.at) for stamp in self._empty})
        join = (
            "WHERE EXISTS (SELECT 1 FROM memory_entries WHERE system = k0 AND owner = k1 "
            "AND live_since < k2 AND (removed_at IS NULL OR removed_at > k2))"
        )
        stocked = set(map(tuple, self._db.select_for(keys, ["k0", "k1", "k2"], join)))
        for stamp in self._empty:
            if (stamp.system, stamp.owner or "", stamp.at) in stocked:
                self._tally.add(stamp.system, Measure.TRACE_FLAGS, stamp.at, TraceFlag.STOCKED)


def _pack(hits: list[tuple[Any, ...]]) -> str:
    """The hits as JSON, with scores to nine digits. One format operation is thrice as fast as the encoder."""
    try:
        return "[" + ("[%d,%.9g,%d,%d]," * len(hits) % tuple(chain.from_iterable(hits)))[:-1] + "]"
    except TypeError:
        return _encode([(*hit[:3], int(hit[3])) for hit in hits])  # Something is null.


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
