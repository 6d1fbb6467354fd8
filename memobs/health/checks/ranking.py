"""Checks on the shape of what searches return: the scores, and which entries get a turn."""

from __future__ import annotations

from itertools import accumulate
from math import exp, sqrt
from statistics import pstdev
from typing import Annotated, NamedTuple

from pydantic import Field

from memobs.core.clock import DAY, HOUR, SECOND
from memobs.health.check import CheckLimits, InsufficientData, Number, Problem, Share, Shift, Verdict, check
from memobs.health.context import MAX_BASELINE, MIN_BASELINE, WEEK, CheckContext
from memobs.health.signals import rates
from memobs.health.signals.cohorts import FOREGROUND, Cohorts
from memobs.health.signals.counts import ADDS, ENTRIES, FOUND, RECALLS, UPDATES
from memobs.health.signals.rates import Rate
from memobs.health.timeline import Count, Span, Timeline
from memobs.store import Measure, Sample, TraceFlag

_SCORED, _TOP, _SQUARES, _SPREAD, _ASCENDING = (
    Count(Measure.SCORES, name) for name in ("count", "top", "top_squared", "spread", "ascending")
)
_FLAT = Rate(
    Count(Measure.TRACE_FLAGS, TraceFlag.FLAT_SCORES),
    Count(Measure.TRACE_FLAGS, TraceFlag.SCORED),
    "recalls with three scored hits",
    "gave every hit the same score",
    Sample.FLAT,
)
_SAME_TOP = Rate(
    Count(Measure.TRACE_FLAGS, TraceFlag.SAME_TOP),
    Count(Measure.TRACE_FLAGS, TraceFlag.RANKED),
    "searches",
    "were topped by the same entry as their owner's search for something else",
    Sample.MOST_USED,
)
_INJECTED, _MATURE = Count(Measure.HITS, "injected"), Count(Measure.MATURE)
_NEW, _NEW_RECALLED = Count(Measure.FIRST_DAY), Count(Measure.FIRST_DAY, "recalled")
_UNDER_A_WEEK = Count(Measure.AGE_BUCKET, lambda bound: float(bound) <= WEEK / SECOND)
_OLD_HITS = Count(_INJECTED.measure, _INJECTED.where, minus=(_UNDER_A_WEEK,))
_ADDS_IN_TURNS = Cohorts(FOREGROUND).of(ADDS)
_MIN_SCORED = 100
_ORDER_CHANGE, _NARROWER = 0.3, 4


class Flat(CheckLimits):
    max_share: Share = 0.80


class ScoreLimits(CheckLimits):
    min_shift: Annotated[float, Field(gt=0, le=1000, strict=True)] = 1.25


class Skew(CheckLimits):
    min_share_of_chance: Share = 0.10
    min_expected: Number = 30
    max_same_top: Share = 0.60


class _UsualScores(NamedTuple):
    top: float
    deviation: float
    """Of the top score from one trace to the next, or three times that of the daily means if it is more."""
    spread: float
    ascending: float


@check(
    "Every hit has the same score",
    "Check the store's distance metric and how it is turned into a score; "
    "the ranking means nothing until then.",
    Flat,
    by_segment=(_FLAT.part,),
    optional=True,
)
def flat_scores(context: CheckContext, limits: Flat) -> Verdict:
    """Fire when surely over `max_share` (80%) of recalls give three or more different texts one score."""
    return rates.over(context, _FLAT, limits.max_share)


@check(
    "The scores of hits have changed",
    "Check that queries and entries use one embedder, and that a distance has not become a similarity. "
    "If the change was meant, run `memobs accept score_shift`.",
    ScoreLimits,
    learns=True,
    by_segment=(_SCORED,),
)
def score_shift(context: CheckContext, limits: ScoreLimits) -> Verdict:
    """Fire when the first hit's mean score is `min_shift` (1.25) standard deviations from its baseline.

    It also fires when the gap from the first score to the last shrinks to a quarter, and when the share of
    recalls whose scores rise down the list changes by 30 points. It looks at the last 100 recalls with three
    scored hits, and takes a baseline of 3 days and 100 such recalls.
    """
    window = context.last(_MIN_SCORED, _SCORED, at_least=2 * HOUR)
    normal = context.baseline_period(window.start)
    if min(window.of(_SCORED), normal.of(_SCORED)) < _MIN_SCORED or normal.length < MIN_BASELINE:
        return InsufficientData(
            f"it takes 3 days, and {_MIN_SCORED} scored recalls in them and in the last week"
        )
    if max(span.per(_FLAT.part, _FLAT.whole) for span in (window, context.last(10, _SCORED))) > 0.25:
        return None  # That is flat_scores's to report.
    usual = normal.timeline.derived(_usual_scores, normal)
    top, spread, ascending = (window.per(count, _SCORED) for count in (_TOP, _SPREAD, _ASCENDING))
    # Each change as a multiple of what it takes to fire.
    size, count, before, what = max(
        (
            abs(top - usual.top) / (limits.min_shift * usual.deviation),
            _TOP,
            usual.top,
            "first hit's mean score",
        ),
        (
            (1 - spread / usual.spread) / (1 - 1 / _NARROWER) if usual.spread > 0 else 0,
            _SPREAD,
            usual.spread,
            "mean gap from the first score to the last",
        ),
        (
            abs(ascending - usual.ascending) / _ORDER_CHANGE,
            _ASCENDING,
            usual.ascending,
            "share of recalls whose scores rise down the list",
        ),
        key=lambda change: change[0],
    )
    if size < 0.5 or (size < 1 and context.problem_since is None):
        return None
    now = window.per(count, _SCORED)
    return Problem(
        f"the {what} has gone from {before:.3g} to {now:.3g}",
        rates.onset(context, context.since(window.start - DAY), count, _SCORED, before, now - before),
        {"baseline": before, "observed": now},
        (Sample.RECALL, _SCORED),
        shift=Shift(count, _SCORED, before),
    )


def _usual_scores(normal: Span) -> _UsualScores:
    top = normal.per(_TOP, _SCORED)
    means = [day.per(_TOP, _SCORED) for day in normal.days() if day.of(_SCORED) >= 30]
    within = sqrt(max(0, normal.per(_SQUARES, _SCORED) - top**2))
    # Some stores give every first hit the same score, so there is a floor.
    deviation = max(within, 3 * pstdev(means or [0]), 0.05 * abs(top), 1e-9)
    return _UsualScores(top, deviation, normal.per(_SPREAD, _SCORED), normal.per(_ASCENDING, _SCORED))


@check(
    "Searches favour some entries and never return others",
    "If new entries never come back, refresh the index. If old ones never do, check the decay and the date "
    "filter. If one tops everything, read it, and delete it if it is junk.",
    Skew,
    by_segment=(_SAME_TOP.part,),
    optional=True,
)
def recall_skew(context: CheckContext, limits: Skew) -> Verdict:
    """Fire when new or old entries are injected far less often than chance would have it.

    The limit is `min_share_of_chance` (10%) as often. New is under a day old, and old is over a week. Chance
    must have given `min_expected` (30). It also fires when surely over `max_same_top` (60%) of searches have
    the same first hit as their owner's last one.
    """
    dominated = rates.over(context, _SAME_TOP, limits.max_same_top)
    if context.timeline.segment:
        return dominated
    month = context.recent(MAX_BASELINE)
    # If writes and searches give different ids, no new entry seems to come back, and hits are new to memobs.
    matched = month.of(_NEW_RECALLED) or month.since(month.start + DAY).of(FOUND) < month.of(ADDS) / 5
    new = _starved(context, limits, _NEW_RECALLED, "under a day", Sample.NEW_UNUSED) if matched else None
    old = _starved(context, limits, _OLD_HITS, "over a week", Sample.UNUSED)
    verdicts = (dominated, new, old)
    if context.problem_since is not None and not any(isinstance(verdict, Problem) for verdict in verdicts):
        return next((verdict for verdict in (new, old) if verdict), None)  # It ends once both can be judged.
    return rates.first_problem(*verdicts)


def _starved(context: CheckContext, limits: Skew, hits: Count, age: str, sample: Sample) -> Verdict:
    timeline = context.timeline
    by_chance = timeline.derived(_new_by_chance if hits is _NEW_RECALLED else _old_by_chance, timeline)
    for length in (DAY, 3 * DAY, WEEK, 2 * WEEK, MAX_BASELINE):
        window = context.since(max(context.at - length, context.problem_since or context.reset_at))
        expected, count = window.total(by_chance), window.of(hits)
        if expected >= limits.min_expected and window.of(RECALLS) >= limits.min_expected:
            break
    else:
        return InsufficientData("it takes more entries of that age, and more recalls")
    if count > 3 * limits.min_share_of_chance * expected:
        return None
    before = timeline.span(window.start - WEEK, window.start)
    # A new entry is counted at the end of its first day.
    last_seen = before.latest(hits) + HOUR if before.of(hits) else window.start
    return Problem(
        f"entries {age} old have hardly come back: {count:,.0f} were injected, where chance would give "
        f"{expected:,.0f}",
        context.problem_since or last_seen - DAY * (hits is _NEW_RECALLED),
        {"count": count, "expected": expected},
        (sample, None),
        fires=count < limits.min_share_of_chance * expected,
    )


def _new_by_chance(timeline: Timeline) -> list[float]:
    """Give running sums of the entries that random hits would reach on their first day."""
    expected = []
    for hour, new in enumerate(timeline.flow(_NEW)):
        at, chance = timeline.start + hour * HOUR, 0.0
        if new:
            # What a job writes may be for owners who are away.
            new = min(new, timeline.span(at - DAY, at - DAY + HOUR).of(_ADDS_IN_TURNS))
            chance = 1 - exp(
                -timeline.span(at - DAY + HOUR, at).of(_INJECTED) / max(1, timeline.level(ENTRIES, at))
            )
        expected.append(new * chance)
    return list(accumulate(expected, initial=0.0))


def _old_by_chance(timeline: Timeline) -> list[float]:
    """Give running sums of the random hits that would be over a week old."""
    expected = []
    for hour, injected in enumerate(timeline.flow(_INJECTED)):
        at, share = timeline.start + hour * HOUR, 0.0
        if injected:
            # An update makes an entry young again.
            old = max(0, timeline.level(_MATURE, at) - timeline.span(at - WEEK, at).of(UPDATES))
            share = old / max(old, timeline.level(ENTRIES, at), 1)
        expected.append(injected * share)
    return list(accumulate(expected, initial=0.0))
