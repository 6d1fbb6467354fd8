"""Checks on the NOOP ratio against fixed limits, with no baseline."""

from __future__ import annotations

from memobs.core.clock import DAY
from memobs.health import curves
from memobs.health.check import CheckLimits, InsufficientData, Number, Problem, Share, Shift, Verdict, check
from memobs.health.context import MAX_BASELINE, CheckContext
from memobs.health.signals import cohorts
from memobs.health.signals.cohorts import Cohorts
from memobs.health.signals.counts import ADDS, JUDGED, NOOPS, UPDATES, unreadable_writes
from memobs.health.signals.rates import at_least, onset
from memobs.health.timeline import Count, Span
from memobs.store import Measure, Sample

_CHANGES = Count(Measure.DECISIONS, lambda *labels: curves.is_judged(*labels) and labels[1] != "NOOP")
_SIGMAS = 2.0


class Floor(CheckLimits):
    floor: Share = curves.NOOP_FLOOR
    min_decisions: Number = 200


class Ceiling(CheckLimits):
    ceiling: Share = curves.NOOP_CEILING
    min_decisions: Number = 200


@check(
    "Nearly everything offered is stored",
    "Check that the deduplicator finds existing entries, and that extraction skips small talk.",
    Floor,
    by_segment=(_CHANGES,),
    optional=True,
)
def noop_low(context: CheckContext, limits: Floor) -> Verdict:
    """Fire when the NOOP ratio is surely under `floor` (30%).

    It looks at the last day, or further back to gather 600 decisions, and takes `min_decisions` (200) in a
    week. It does not judge a system that only ever adds: one with no NOOP and under 5% UPDATE in four weeks.
    Nor does it judge while over 10% of writes have an unknown outcome.
    """
    ordinary = cohorts.ordinary(context)
    window = _window(context, ordinary, limits.min_decisions)
    if isinstance(window, InsufficientData):
        return window
    month = context.recent(MAX_BASELINE)
    if context.problem_since is None and not month.of(NOOPS) and month.per(UPDATES, JUDGED) < 0.05:
        return InsufficientData("the system only ever adds")
    return _too_many(context, window, ordinary, _CHANGES, 1 - limits.floor)


@check(
    "Nearly everything offered is turned down",
    "Read the reasons of the example NOOPs; if they held facts, loosen the extraction prompt or the "
    "duplicate threshold.",
    Ceiling,
    by_segment=(NOOPS,),
    optional=True,
)
def noop_high(context: CheckContext, limits: Ceiling) -> Verdict:
    """Fire when the NOOP ratio is surely over `ceiling` (95%).

    It looks at the last day, or further back to gather 600 decisions, and takes `min_decisions` (200) in a
    week. It does not judge while over 10% of writes have an unknown outcome.
    """
    ordinary = cohorts.ordinary(context)
    window = _window(context, ordinary, limits.min_decisions)
    if isinstance(window, InsufficientData):
        return window
    return _too_many(context, window, ordinary, NOOPS, limits.ceiling)


def _window(context: CheckContext, ordinary: Cohorts, min_decisions: int) -> Span | InsufficientData:
    window = context.last(max(600, min_decisions), ordinary.of(JUDGED), at_least=DAY)
    too_few = InsufficientData(f"it takes {min_decisions:,} decisions in a week")
    return unreadable_writes(context) or (
        window if window.of(ordinary.of(JUDGED)) >= min_decisions else too_few
    )


def _too_many(context: CheckContext, window: Span, ordinary: Cohorts, kind: Count, most: float) -> Verdict:
    """Judge whether over *most* of the decisions are of one *kind*: NOOPs, or changes."""
    part, whole, low = ordinary.of(kind), ordinary.of(JUDGED), kind is _CHANGES
    if window.per(part, whole) <= most:
        return None
    fires = at_least(window, part, whole, context.sigmas(_SIGMAS)) > most
    ratio, decisions, limit = (
        window.per(ordinary.of(NOOPS), whole),
        window.of(whole),
        1 - most if low else most,
    )
    return Problem(
        f"the NOOP ratio has been {'under' if low else 'over'} {limit:.0%}: "
        f"{ratio:.0%} of the last {decisions:,.0f} decisions",
        onset(context, window, part, whole, most) if fires else window.start,
        {"observed": ratio, "limit": limit, "decisions": decisions},
        (Sample.STORED, ADDS) if low else (Sample.NOOP, NOOPS),
        fires,
        shift=Shift(part, whole, 0.5, most),
    )
