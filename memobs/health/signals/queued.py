"""Balancing queued writes against the new entries that listings and searches go on to show."""

from __future__ import annotations

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

from memobs.core.clock import DAY, HOUR
from memobs.health.check import Problem
from memobs.health.context import MAX_BASELINE, CheckContext
from memobs.health.signals import cohorts
from memobs.health.signals.counts import JUDGED, LISTINGS, PENDING
from memobs.health.timeline import Count, Timeline
from memobs.store import Measure, Sample, Vanishing

_ARRIVED = Count(Measure.ARRIVALS, minus=(Count(Measure.VANISHED, Vanishing.MOVED),))
_ARRIVALS = Count(Measure.ARRIVALS)
_MIN_PERIOD = 20 * HOUR
_MIN_BASELINE = 5
"""Periods."""
_MIN_FALL, _SIGMAS = 0.25, 4.5
_MIN_VARIANCE = 0.25


class _Period(NamedTuple):
    """The time from one complete listing to a later one."""

    start: int
    end: int
    queued: float
    arrived: float


def never_arrived(context: CheckContext, min_count: int) -> Problem | None:
    """Detect that writes are queued, and that either none arrives or far fewer do than before."""
    month = context.since(max(context.at - MAX_BASELINE, context.reset_at))
    if month.of(PENDING) < min_count or not month.of(LISTINGS):
        return None
    normal = context.baseline_period(context.at - DAY)
    last_sign = max(
        (month.latest(count) + HOUR for count in (_ARRIVALS, JUDGED) if month.of(count)), default=0
    )
    # A write queued just before a listing may still be on its way, so the last hour before it is left out.
    waiting = context.timeline.span(max(month.start, last_sign), month.latest(LISTINGS) - HOUR)
    usual = normal.per(_ARRIVED, PENDING) if normal.of(_ARRIVED) > 0 and normal.of(PENDING) else 1
    if (queued := waiting.of(PENDING)) >= min_count and queued * usual >= min_count / 3:
        return Problem(
            f"{queued:,.0f} writes have been queued, and a later listing shows nothing new",
            waiting.first(PENDING),
            {"count": queued},
            (Sample.PENDING, PENDING),
        )
    return None if month.of(JUDGED) > month.of(PENDING) / 10 else _fewer_arrive(context)


def _fewer_arrive(context: CheckContext) -> Problem | None:
    every = context.timeline.derived(_periods, context.timeline)
    periods = [p for p in every if context.normal_from <= p.start and p.end <= context.at]
    since = context.problem_since
    for length in (3, 7, 14) if since is None else (3,):
        latest = periods[-length:]
        start = latest[0].start if since is None and latest else since or 0
        normal = [p for p in periods if start - MAX_BASELINE < p.end <= start]
        (queued, arrived), (queued_before, arrived_before) = _sums(latest), _sums(normal)
        if len(normal) < _MIN_BASELINE or min(queued, queued_before, arrived_before) <= 0:
            continue
        usual, now = arrived_before / queued_before, max(0, arrived) / queued
        if now > usual * (1 - (_MIN_FALL if since is None else _MIN_FALL / 3)):
            continue
        variance = sum((p.arrived - usual * p.queued) ** 2 for p in normal) / queued_before
        error = sqrt(max(variance, _MIN_VARIANCE * usual) * (1 / queued + 1 / queued_before))
        if since is not None or (usual - now > _SIGMAS * error and _same_traffic(context, start)):
            return Problem(
                f"fewer queued writes have arrived: each 100 gave {100 * usual:,.0f} new entries, and now "
                "give "
                f"{100 * now:,.0f}",
                start,
                {"baseline": usual, "observed": now, "queued": queued},
                (Sample.PENDING, PENDING),
            )
    return None


def _same_traffic(context: CheckContext, start: int) -> bool:
    """Whether the writes since *start* come from the same kinds of owners and places as before."""
    window, normal, ordinary = context.since(start), context.baseline_period(start), cohorts.ordinary(context)
    moved = abs(window.per(ordinary.of(PENDING), PENDING) - normal.per(ordinary.of(PENDING), PENDING))
    return moved < _MIN_FALL / 2 and not cohorts.wave(ordinary, normal, window)


def _sums(periods: Sequence[_Period]) -> tuple[float, float]:
    return sum(p.queued for p in periods), sum(p.arrived for p in periods)


def _periods(timeline: Timeline) -> list[_Period]:
    periods, start = [], None
    for hour, listings in enumerate(timeline.flow(LISTINGS)):
        end = timeline.start + (hour + 1) * HOUR
        if listings and (start is None or end - start >= _MIN_PERIOD):
            if start is not None:
                span = timeline.span(start, end)
                periods.append(_Period(start, end, span.of(PENDING), span.of(_ARRIVED)))
            start = end
    return periods
