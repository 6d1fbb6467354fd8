"""What lies behind the curves: statuses, causes, flags and latency.

Counters start at zero where they can, since Prometheus sees no increase in a series' first value.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from memobs.core.clock import DAY, HOUR, hour_of
from memobs.core.events import STATUSES
from memobs.export.catalogue import Histogram, Samples, Snapshot, metric
from memobs.health import curves
from memobs.store import LATENCY_BUCKETS, Hours, Measure, Place, TraceFlag


def _from_zero(snapshot: Snapshot, measure: Measure, values: Sequence[str]) -> Samples:
    return [((system, v), sums.of(measure, v)) for system, sums in snapshot.systems for v in values]


@metric("memobs_decision_statuses_total", "counter", ["system", "status"], "Write decisions of every status.")
def decision_statuses(snapshot: Snapshot) -> Samples:
    return _from_zero(snapshot, Measure.DECISIONS, STATUSES)


@metric(
    "memobs_judged_decisions_total",
    "counter",
    ["system"],
    "Decisions that are ok, less evictions and bulk deletes: the NOOP ratio's denominator.",
)
def judged_decisions(snapshot: Snapshot) -> Samples:
    return [((system,), sums.of(Measure.DECISIONS, curves.is_judged)) for system, sums in snapshot.systems]


@metric("memobs_noops_total", "counter", ["system", "cause"], "NOOPs by cause: the NOOP ratio's numerator.")
def noops(snapshot: Snapshot) -> Samples:
    for system, sums in snapshot.systems:
        causes = Counter(duplicate=0, empty=0, unstated=0)
        for labels, count in sums.by_labels(Measure.DECISIONS).items():
            if curves.is_noop(*labels):
                causes[labels[2] or "unstated"] += round(count)
        yield from (((system, cause), count) for cause, count in causes.items())


@metric(
    "memobs_traces_total", "counter", ["system", "status"], "Traces: assemble steps, and recalls outside one."
)
def traces(snapshot: Snapshot) -> Samples:
    return _from_zero(snapshot, Measure.TRACES, STATUSES)


@metric("memobs_flagged_traces_total", "counter", ["system", "flag"], "Traces that show a sign of trouble.")
def flagged_traces(snapshot: Snapshot) -> Samples:
    flags = (
        TraceFlag.EMPTY,
        TraceFlag.STALE,
        TraceFlag.CROSS_OWNER,
        TraceFlag.FLAT_SCORES,
        TraceFlag.NOT_INJECTED,
        TraceFlag.SAME_TOP,
        TraceFlag.PASSED_OVER,
    )
    return _from_zero(snapshot, Measure.TRACE_FLAGS, [flag.value for flag in flags])


@metric("memobs_hits_total", "counter", ["system", "stage"], "Hits retrieved, and hits injected.")
def hits(snapshot: Snapshot) -> Samples:
    return _from_zero(snapshot, Measure.HITS, ("retrieved", "injected"))


@metric("memobs_outcomes_total", "counter", ["system", "outcome"], "Turns by how they ended.")
def outcomes(snapshot: Snapshot) -> Samples:
    return _from_zero(snapshot, Measure.OUTCOMES, ("success", "failure", "unknown"))


@metric("memobs_call_duration_seconds", "histogram", ["system", "call"], "Time taken by recalls and writes.")
def call_duration(snapshot: Snapshot) -> Samples:
    for system, sums in snapshot.systems:
        buckets = sums.by_labels(Measure.LATENCY_BUCKET)
        for call in ("recall", "write"):
            counts = {bound: count for (of, bound), count in buckets.items() if of == call}
            yield (system, call), Histogram.of(LATENCY_BUCKETS, counts, sums.of(Measure.LATENCY, call))


@metric(
    "memobs_unresolved_total",
    "counter",
    ["system"],
    "Ids given with no owner that fit several owners' entries, and so were matched to none.",
)
def unresolved(snapshot: Snapshot) -> Samples:
    return [((system,), sums.of(Measure.UNRESOLVED)) for system, sums in snapshot.systems]


@metric(
    "memobs_decision_places_total",
    "counter",
    ["system", "place"],
    "Write decisions by where they were made: in a turn, after a recall, in the background or in a clean-up.",
)
def decision_places(snapshot: Snapshot) -> Samples:
    return _from_zero(snapshot, Measure.COHORTS, [place.value for place in Place])


@metric(
    "memobs_last_day_score",
    "gauge",
    ["system", "of"],
    "Means over the last day's recalls with three scored hits: the first hit's score, and its gap to the "
    "last.",
    has_past=True,
)
def scores(snapshot: Snapshot) -> Samples:
    end = hour_of(snapshot.now + HOUR - 1)
    for system, _ in snapshot.systems:
        day = Hours(snapshot.db, system, end - DAY, end, DAY)
        for of in ("top", "spread"):
            yield (system, of), curves.ratio(*(day.flow(Measure.SCORES, name)[0] for name in (of, "count")))
