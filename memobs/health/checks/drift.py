"""Drift of the NOOP ratio from its own past.

Short windows catch a large step on a busy system, and long ones a slide on a quiet one. To fire, a
window must be off by a minimum effect, by more than the sampling error of clustered decisions, and in a way
that the same hours of earlier days and weeks do not explain.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, NamedTuple

from pydantic import Field

from memobs.clock import DAY, HOUR
from memobs.health import curves
from memobs.health.baseline import RateBaseline, baseline_of
from memobs.health.check import Band, CheckLimits, InsufficientData, Number, Problem, Share, Verdict, check
from memobs.health.context import MIN_BASELINE, WEEK, CheckContext
from memobs.health.counts import ADDS, JUDGED, NOOPS, unreadable_writes
from memobs.health.rates import onset
from memobs.health.timeline import Count, Span
from memobs.store import Measure, Sample


class Signal(NamedTuple):
    """A share that is watched for drift."""

    name: str
    part: Count
    whole: Count


_NOOP_RATIO = Signal("NOOP ratio", NOOPS, JUDGED)
# Messages with no fact in them are left out of the denominator, so small talk cannot move this share.
_DUPLICATE_SHARE = Signal(
    "share of facts turned down as duplicates",
    Count(Measure.DECISIONS, lambda *labels: curves.is_noop(*labels) and labels[2] == "duplicate"),
    Count(Measure.DECISIONS, lambda *labels: curves.is_judged(*labels) and labels[2] != "empty"),
)

# Each window's length, and its allowance for the daily and weekly cycle, which long windows average out.
_WINDOWS = {
    HOUR: 0.05,
    2 * HOUR: 0.05,
    4 * HOUR: 0.045,
    8 * HOUR: 0.04,
    DAY: 0.025,
    2 * DAY: 0.02,
    4 * DAY: 0.01,
    WEEK: 0.0,
}
_MIN_WINDOW = 50
# Added to the margin until the baseline covers a week, since a system's first weekend is unpredictable.
_YOUNG_ALLOWANCE = 0.08
# Widens the margin for the unfinished hour. It is judged at every scrape, each a chance of a false alarm.
_RUNNING_HOUR = 1.25


class DriftLimits(CheckLimits):
    min_effect: Share = 0.06
    sigmas: Annotated[float, Field(gt=0, le=100, strict=True)] = 3.5
    min_baseline: Number = 500


def _noop_band(context: CheckContext, limits: DriftLimits) -> Band | None:
    """Work out the range that the last day's NOOP ratio must leave to be called drift."""
    day = context.recent(DAY)
    normal, baseline = context.baseline_period(day.start), _baseline(context, limits, _NOOP_RATIO, day.start)
    if baseline is None or day.of(JUDGED) < _MIN_WINDOW:
        return None
    margin = _margin(limits, baseline, normal, day, _WINDOWS[DAY], _NOOP_RATIO)
    return Band(baseline.value, max(0, baseline.value - margin), min(1, baseline.value + margin))


@check(
    "The NOOP ratio has moved from its baseline",
    "Look at what changed in the extraction prompt, the model, the embedder or the deduplicator. "
    "If the change was meant, run `memobs accept noop_drift`.",
    DriftLimits,
    severity="critical",
    learns=True,
    band=_noop_band,
)
def noop_drift(context: CheckContext, limits: DriftLimits) -> Verdict:
    """Fire when the NOOP ratio leaves its baseline, or the share of facts turned down as duplicates falls.

    Eight windows, from an hour to a week, are compared with the four weeks before them. A window needs 50
    decisions, and a baseline 3 days and `min_baseline` (500) decisions. The gap must be at least `min_effect`
    (0.06), and at least `sigmas` (3.5) standard errors plus up to 0.05 for the daily and weekly cycle. Until
    the baseline covers a week, it must be 0.08 more.

    It does not fire if the same hours of earlier days or weeks explain half of the gap, or for a rise that a
    young store's filling explains. It does not judge while over 10% of writes have an unknown outcome.
    """
    if unreadable := unreadable_writes(context):
        return unreadable
    if context.recent(WEEK).of(JUDGED) < _MIN_WINDOW:
        return InsufficientData(f"it takes {_MIN_WINDOW} decisions in a week")
    if context.problem_since is not None:
        return _still_drifting(context, limits, context.problem_since)
    if _baseline(context, limits, _NOOP_RATIO, context.at - HOUR) is None:
        return InsufficientData(f"a baseline takes 3 days and {limits.min_baseline:,} decisions")
    windows = list(_windows(context, context.reset_at))
    for signal in (_NOOP_RATIO, _DUPLICATE_SHARE):
        for window, cycle in windows:
            if problem := _drifted(context, limits, signal, window, cycle):
                return problem
    return None


def _windows(context: CheckContext, earliest: int) -> Iterator[tuple[Span, float]]:
    for length, cycle in _WINDOWS.items():
        if context.at - length >= earliest:
            yield context.recent(length), cycle


def _baseline(context: CheckContext, limits: DriftLimits, signal: Signal, before: int) -> RateBaseline | None:
    return context.timeline.derived(
        _usable_baseline, signal, context.baseline_period(before), limits.min_baseline
    )


def _usable_baseline(signal: Signal, normal: Span, min_decisions: int) -> RateBaseline | None:
    enough = normal.length >= MIN_BASELINE and normal.of(signal.whole) >= min_decisions
    return baseline_of(signal.part, signal.whole, normal) if enough else None


def _margin(
    limits: DriftLimits, baseline: RateBaseline, normal: Span, window: Span, cycle: float, signal: Signal
) -> float:
    """Work out how far *window* must be from the baseline to count as drift."""
    error = baseline.error(window.of(signal.whole), window.length, window.per(signal.part, signal.whole))
    young = _YOUNG_ALLOWANCE if normal.length < WEEK else 0
    return young + max(limits.min_effect, cycle + limits.sigmas * error)


def _drifted(
    context: CheckContext, limits: DriftLimits, signal: Signal, window: Span, cycle: float
) -> Problem | None:
    decisions = window.of(signal.whole)
    if decisions < _MIN_WINDOW or (baseline := _baseline(context, limits, signal, window.start)) is None:
        return None
    gap = window.of(signal.part) / decisions - baseline.value
    if _size(signal, gap) < limits.min_effect:
        return None
    normal = context.baseline_period(window.start)
    caution = _RUNNING_HOUR if context.now < context.at else 1
    if abs(gap) < caution * _margin(limits, baseline, normal, window, cycle, signal):
        return None
    if 0 < gap < limits.min_effect + 1.5 * _warming_up(signal, normal):
        return None
    for period in (DAY, WEEK):
        usual = normal.same_hours(window, period)
        comparable = window.length < period and usual.of(signal.whole) >= decisions / 2
        if comparable and (usual.per(signal.part, signal.whole) - baseline.value) / gap >= 0.5:
            return None
    earliest = max(context.reset_at, normal.start + MIN_BASELINE, window.start - window.length - 6 * HOUR)
    since = onset(
        context, context.since(min(earliest, window.start)), signal.part, signal.whole, baseline.value, gap
    )
    return _problem(signal, baseline, context.since(since))


def _warming_up(signal: Signal, normal: Span) -> float:
    """Measure how much the share rose in a system's first weeks, as its store filled. It may rise further."""
    timeline, middle = normal.timeline, (normal.start + normal.end) // 2
    before = timeline.span(normal.start - WEEK, normal.start)
    launched = before.of(signal.whole) / WEEK > normal.of(signal.whole) / normal.length / 2
    if launched and normal.start > timeline.first_hour + WEEK:
        return 0
    early, late = timeline.span(normal.start, middle), timeline.span(middle, normal.end)
    return late.per(signal.part, signal.whole) - early.per(signal.part, signal.whole)


def _size(signal: Signal, gap: float) -> float:
    """Give the size of a gap. Duplicates grow more common as any store fills, so only their fall counts."""
    return -gap if signal is _DUPLICATE_SHARE else abs(gap)


def _still_drifting(context: CheckContext, limits: DriftLimits, since: int) -> Verdict:
    """Judge an open finding. It ends only when the data shows that the share is back near its baseline."""
    incident = context.since(since)
    shifts = []
    for signal in (_NOOP_RATIO, _DUPLICATE_SHARE):
        baseline = _baseline(context, limits, signal, since)
        if baseline and incident.of(signal.whole):
            size = _size(signal, incident.per(signal.part, signal.whole) - baseline.value)
            shifts.append((size, signal, baseline))
    largest = max((size for size, _, _ in shifts), default=0)
    for size, signal, baseline in shifts:
        moved = size >= max(limits.min_effect, largest) / 2
        if moved and (context.now < context.at or not _recovered(context, limits, signal, baseline, since)):
            return _problem(signal, baseline, incident)
    return None


def _recovered(
    context: CheckContext, limits: DriftLimits, signal: Signal, baseline: RateBaseline, since: int
) -> bool:
    for window, cycle in _windows(context, since + HOUR):
        if window.of(signal.whole) >= _MIN_WINDOW:
            value = window.per(signal.part, signal.whole)
            margin = _margin(limits, baseline, context.baseline_period(since), window, cycle, signal)
            during = context.timeline.span(since, window.start)
            moved = abs(value - during.per(signal.part, signal.whole)) if during.of(signal.whole) else 0
            back = _size(signal, value - baseline.value) < min(margin, 2 * limits.min_effect) / 2
            if back and (moved > margin or window.length == WEEK):
                return True
    return False


def _problem(signal: Signal, baseline: RateBaseline, incident: Span) -> Problem:
    value, decisions = incident.per(signal.part, signal.whole), incident.of(signal.whole)
    fell = value < baseline.value
    return Problem(
        f"the {signal.name} has {'fallen' if fell else 'risen'} from {baseline.value:.0%} to {value:.0%}, "
        f"over the last {decisions:,.0f} decisions",
        incident.start,
        {
            "signal": "noop_ratio" if signal is _NOOP_RATIO else "duplicate_share",
            "direction": "down" if fell else "up",
            "baseline": baseline.value,
            "observed": value,
            "decisions": decisions,
        },
        (Sample.STORED, ADDS) if fell else (Sample.NOOP, NOOPS),
    )
