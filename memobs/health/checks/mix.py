"""Checks on the NOOP ratio against fixed limits, with no baseline."""

from __future__ import annotations

from memobs.clock import DAY
from memobs.health import curves
from memobs.health.check import CheckLimits, InsufficientData, Number, Problem, Share, Verdict, check
from memobs.health.context import MAX_BASELINE, CheckContext
from memobs.health.counts import ADDS, JUDGED, NOOPS, unreadable_writes
from memobs.health.rates import at_least, onset
from memobs.health.timeline import Count, Span
from memobs.store import Measure, Sample

_CHANGES = Count(Measure.DECISIONS, lambda *labels: curves.is_judged(*labels) and labels[1] != "NOOP")
_UPDATES = Count(Measure.DECISIONS, lambda status, op, cause: status == "ok" and op == "UPDATE")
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
)
def noop_low(context: CheckContext, limits: Floor) -> Verdict:
    """Fire when the NOOP ratio is surely under `floor` (30%).

    It looks at the last day, or further back to gather 600 decisions, and takes `min_decisions` (200) in a
    week. It does not judge a system that only ever adds: one with no NOOP and under 5% UPDATE in four weeks.
    Nor does it judge while over 10% of writes have an unknown outcome.
    """
    window = _window(context, limits.min_decisions)
    if isinstance(window, InsufficientData):
        return window
    month = context.recent(MAX_BASELINE)
    if context.problem_since is None and not month.of(NOOPS) and month.per(_UPDATES, JUDGED) < 0.05:
        return InsufficientData("the system only ever adds")
    if window.per(NOOPS, JUDGED) >= limits.floor:
        return None
    surely = 1 - at_least(window, _CHANGES, JUDGED, _SIGMAS) < limits.floor
    return _problem(context, window, limits.floor, surely)


@check(
    "Nearly everything offered is turned down",
    "Read the reasons of the example NOOPs; if they held facts, loosen the extraction prompt or the "
    "duplicate threshold.",
    Ceiling,
)
def noop_high(context: CheckContext, limits: Ceiling) -> Verdict:
    """Fire when the NOOP ratio is surely over `ceiling` (95%).

    It looks at the last day, or further back to gather 600 decisions, and takes `min_decisions` (200) in a
    week. It does not judge while over 10% of writes have an unknown outcome.
    """
    window = _window(context, limits.min_decisions)
    if isinstance(window, InsufficientData):
        return window
    if window.per(NOOPS, JUDGED) <= limits.ceiling:
        return None
    surely = at_least(window, NOOPS, JUDGED, _SIGMAS) > limits.ceiling
    return _problem(context, window, limits.ceiling, surely)


def _window(context: CheckContext, min_decisions: int) -> Span | InsufficientData:
    window = context.last(max(600, min_decisions), JUDGED, at_least=DAY)
    too_few = InsufficientData(f"it takes {min_decisions:,} decisions in a week")
    return unreadable_writes(context) or (window if window.of(JUDGED) >= min_decisions else too_few)


def _problem(context: CheckContext, window: Span, limit: float, fires: bool) -> Problem:
    ratio, decisions = window.per(NOOPS, JUDGED), window.of(JUDGED)
    low = ratio < limit
    return Problem(
        f"the NOOP ratio has been {'under' if low else 'over'} {limit:.0%}: "
        f"{ratio:.0%} of the last {decisions:,.0f} decisions",
        onset(context, window, NOOPS, JUDGED, limit, ratio - limit) if fires else window.start,
        {"observed": ratio, "limit": limit, "decisions": decisions},
        (Sample.STORED, ADDS) if low else (Sample.NOOP, NOOPS),
        fires,
    )
