"""Checks on golden sets. A set's latest run is compared with earlier runs of the same cases and k."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from operator import attrgetter
from statistics import median
from typing import NamedTuple

from memobs.core.clock import DAY, hour_of
from memobs.files.config_file import Duration
from memobs.health.check import CheckLimits, InsufficientData, Number, Problem, Share, Verdict, check
from memobs.health.context import MAX_BASELINE, WEEK, CheckContext
from memobs.health.signals.counts import ENTRIES
from memobs.health.timeline import Count, Timeline
from memobs.store import Measure, RunSummary

_FINISHED = attrgetter("finished_at")
_NO_PAIR = InsufficientData("it takes two runs of the same golden set")
_COPIES = Count(Measure.COPIES)
_NOTICEABLE = 0.05
"""The share of the store that must change before the change is offered as a cause."""
_SEE_THE_RUN = "`memobs golden run` says why each case missed."


class HitDrop(CheckLimits):
    min_drop: Share = 0.10
    min_cases: Number = 3


class PrecisionDrop(CheckLimits):
    min_drop: Share = 0.20
    min_cases: Number = 10


class StaleRuns(CheckLimits):
    max_age: Duration = WEEK


class _Comparison(NamedTuple):
    run: RunSummary
    previous: RunSummary
    hit_rate: float
    """The median over the earlier runs, as are `precision` and `copied`."""
    precision: float
    copied: float
    """The share of the store that was copies."""
    entries: float
    """The number of entries at the previous run."""


@check(
    "The golden set finds less than it did",
    f"Look for copies that crowd the results, lost entries, or a change to retrieval. {_SEE_THE_RUN}",
    HitDrop,
    learns=True,
)
def golden_hit_drop(context: CheckContext, limits: HitDrop) -> Verdict:
    """Fire when a set's latest hit rate is `min_drop` (0.10) under its median of the four weeks before.

    The drop must also amount to `min_cases` (3) cases. A finding stays open while half of `min_drop` remains.
    """
    comparisons = list(_comparisons(context))
    for compared in comparisons:
        run, previous, usual, *_ = compared
        drop = round(usual - (run.hit_rate or 0), 6)
        if drop >= _needed(context, limits.min_drop) and round(drop * run.scored) >= limits.min_cases:
            advice = _advice(context.timeline, compared)
            return _problem(context.timeline, "hit_rate", run, previous, usual)._replace(action=advice)
    return None if comparisons else _NO_PAIR


def _advice(timeline: Timeline, compared: _Comparison) -> str:
    """Name the likely cause of a lower hit rate: more copies, or fewer entries.

    Growth alone is never offered as the cause, since every store grows.
    """
    run = compared.run
    copied, entries = _copied(timeline, run), timeline.level(ENTRIES, run.finished_at)
    if copied - compared.copied >= _NOTICEABLE:
        return (
            f"Copies went from {compared.copied:.0%} to {copied:.0%} of the store, and are probably crowding "
            "out the right entries: fix the deduplicator, then delete them."
        )
    if entries < compared.entries * (1 - _NOTICEABLE):
        return (
            f"The store went from {compared.entries:,.0f} to {entries:,.0f} entries, so the expected "
            f"ones may be gone: find what removed them. {_SEE_THE_RUN}"
        )
    return f"The store's counts cannot tell a worse ranking from lost or crowded entries. {_SEE_THE_RUN}"


def _copied(timeline: Timeline, run: RunSummary) -> float:
    return timeline.level(_COPIES, run.finished_at) / (timeline.level(ENTRIES, run.finished_at) or 1)


@check(
    "The golden set returns more irrelevant hits",
    "The store is bloating: look at deduplication, and archive what is never recalled.",
    PrecisionDrop,
    learns=True,
)
def golden_precision_drop(context: CheckContext, limits: PrecisionDrop) -> Verdict:
    """Fire when a set has lost `min_drop` (20%) of its precision, beyond what its lower hit rate explains.

    The latest run is compared with the median of the four weeks before, and needs `min_cases` (10) scored
    cases. A finding stays open while half of `min_drop` remains.
    """
    comparisons = [each for each in _comparisons(context) if each.run.scored >= limits.min_cases]
    for run, previous, hit_rate, usual, *_ in comparisons:
        # A case that misses has no precision at all, and that is golden_hit_drop's to report.
        expected = usual * min(1, (run.hit_rate or 0) / (hit_rate or 1))
        if (run.precision or 0) < expected * (1 - _needed(context, limits.min_drop)):
            return _problem(context.timeline, "precision", run, previous, usual)
    return None if comparisons else InsufficientData(f"{_NO_PAIR.reason}, with {limits.min_cases} cases")


@check(
    "A golden set has stopped running",
    "Run it, or fix its schedule or its target. If the set is retired, run `memobs accept golden_stale`.",
    StaleRuns,
    learns=True,
)
def golden_stale(context: CheckContext, limits: StaleRuns) -> Verdict:
    """Fire when a golden set has not been scored for `max_age` (7 days).

    A set that was already stale when `memobs accept golden_stale` was run counts as retired.
    """
    lasts = [run for run in _latest(context) if run.finished_at + limits.max_age > context.accepted_at]
    if not lasts:
        return InsufficientData("no golden set is being run")
    oldest = min(lasts, key=_FINISHED)
    age = context.now - oldest.finished_at
    if age <= limits.max_age:
        return None
    return Problem(
        f"the golden set {oldest.set_name} has not been scored, for {age / DAY:.1f} days",
        hour_of(oldest.finished_at),
        {"set": oldest.set_name, "run": oldest.run_id, "days": age / DAY},
    )


def _needed(context: CheckContext, drop: float) -> float:
    """Give the drop that is needed: all of it to open a finding, and half of it to keep one open."""
    return drop if context.problem_since is None else drop / 2


def _latest(context: CheckContext) -> Iterator[RunSummary]:
    for runs in context.timeline.golden_sets.values():
        if end := bisect_right(runs, context.now, key=_FINISHED):
            yield runs[end - 1]


def _comparisons(context: CheckContext) -> Iterator[_Comparison]:
    for run in _latest(context):
        if run.finished_at > context.now - MAX_BASELINE:
            end = run.finished_at if context.problem_since is None else context.problem_since
            timeline = context.baseline_period(end).timeline
            if found := timeline.derived(_compare, timeline, run, context.normal_from, end):
                yield found


def _compare(timeline: Timeline, run: RunSummary, earliest: int, end: int) -> _Comparison | None:
    earlier = [
        other
        for other in timeline.golden_sets.get(run.set_name, ())
        if earliest <= other.finished_at < end and (other.k, other.fingerprint) == (run.k, run.fingerprint)
    ]
    earlier = [other for other in earlier if other.finished_at >= end - MAX_BASELINE] or earlier[-1:]
    if not earlier:
        return None
    hit_rate, precision = median(r.hit_rate or 0 for r in earlier), median(r.precision or 0 for r in earlier)
    copied = median(_copied(timeline, other) for other in earlier)
    entries = timeline.level(ENTRIES, earlier[-1].finished_at)
    return _Comparison(run, earlier[-1], hit_rate, precision, copied, entries)


def _problem(timeline: Timeline, score: str, run: RunSummary, previous: RunSummary, usual: float) -> Problem:
    """It began with the first of the latest runs that had made a tenth of the fall."""
    now, onset, runs = getattr(run, score) or 0, run, timeline.golden_sets[run.set_name]
    for earlier in reversed(runs[: bisect_left(runs, run.finished_at, key=_FINISHED)]):
        if (
            earlier.fingerprint != run.fingerprint
            or (getattr(earlier, score) or 0) > usual - (usual - now) / 10
        ):
            break
        onset = earlier
    return Problem(
        f"the {score.replace('_', ' ')} of the golden set {run.set_name} has fallen from {usual:.0%} "
        f"to {now:.0%}, over {run.scored:,} cases",
        onset.finished_at,
        {"set": run.set_name, "run": run.run_id, "baseline": usual, "observed": now},
        runs=(previous, run),
    )
