"""Judging whether a share of decisions has drifted from its own past.

Short windows catch a large step on a busy system, and long ones a slide on a quiet one. To fire, a
window must be off by a minimum effect, by more than the sampling error of clustered decisions, and in a way
that the same hours of earlier days and weeks do not explain.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Annotated, NamedTuple

from pydantic import Field

from memobs.core.clock import DAY, HOUR
from memobs.core.tags import Segment
from memobs.health import curves
from memobs.health.check import CheckLimits, InsufficientData, Number, Problem, Share, Shift
from memobs.health.context import MIN_BASELINE, WEEK, CheckContext, is_software
from memobs.health.signals.baseline import RateBaseline, baseline_of
from memobs.health.signals.cohorts import Cohorts
from memobs.health.signals.counts import ADDS, JUDGED, NOOPS, unreadable_writes
from memobs.health.signals.rates import onset
from memobs.health.timeline import Count, Span
from memobs.store import Measure, Sample


class Signal(NamedTuple):
    """A share that is watched for drift."""

    key: str
    name: str
    part: Count
    whole: Count
    only_falls: bool = False

    def size(self, gap: float) -> float:
        return -gap if self.only_falls else abs(gap)

    def value(self, span: Span) -> float:
        return span.per(self.part, self.whole)


NOOP_RATIO = Signal("noop_ratio", "NOOP ratio", NOOPS, JUDGED)
# Messages with no fact in them are left out of the denominator, so small talk cannot move this share.
DUPLICATE_SHARE = Signal(
    "duplicate_share",
    "share of facts turned down as duplicates",
    Count(Measure.DECISIONS, lambda *labels: curves.is_noop(*labels) and labels[2] == "duplicate"),
    Count(Measure.DECISIONS, lambda *labels: curves.is_judged(*labels) and labels[2] != "empty"),
    only_falls=True,  # Duplicates grow more common as any store fills.
)
SIGNALS = (NOOP_RATIO, DUPLICATE_SHARE)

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
MIN_WINDOW = 50
_MIN_SEGMENT_WINDOW = 30
_SEGMENTS_BUDGET = 0.02
"""The chance of a false alarm that all segments share, as a part of the chance for the whole."""
# Added to the margin until the baseline covers a week, since a system's first weekend is unpredictable.
# A segment needs none, since it must also differ from the rest of the traffic at the same time.
_YOUNG_ALLOWANCE = 0.08
# Widens the margin for the unfinished hour. It is judged at every scrape, each a chance of a false alarm.
_RUNNING_HOUR = 1.25


class DriftLimits(CheckLimits):
    min_effect: Share = 0.06
    sigmas: Annotated[float, Field(gt=0, le=100, strict=True)] = 3.5
    min_baseline: Number = 500


class Drift(NamedTuple):
    """One window in which a share has left its baseline."""

    signal: Signal
    window: Span
    normal: Span
    baseline: RateBaseline
    gap: float


@cache
def among(signal: Signal, cohorts: Cohorts) -> Signal:
    return signal._replace(part=cohorts.of(signal.part), whole=cohorts.of(signal.whole))


class DriftTest:
    def __init__(self, context: CheckContext, limits: DriftLimits) -> None:
        self._context, self._limits = context, limits
        self._in_segment = context.timeline.segment is not None
        self.min_window = _MIN_SEGMENT_WINDOW if self._in_segment else MIN_WINDOW

    def cannot_judge(self) -> InsufficientData | None:
        if self._context.recent(WEEK).of(JUDGED) < self.min_window:
            return unreadable_writes(self._context) or InsufficientData(
                f"it takes {self.min_window} decisions in a week"
            )
        return unreadable_writes(self._context)

    def baseline(self, signal: Signal, before: int) -> RateBaseline | None:
        normal = self._context.baseline_period(before)
        return normal.timeline.derived(_usable_baseline, signal, normal, self._limits.min_baseline)

    def drifts(self, signal: Signal, shortest: int = HOUR) -> Iterator[Drift]:
        """Yield the windows that have drifted, shortest first."""
        context, timeline = self._context, self._context.timeline
        parts, wholes, end = (
            timeline.running(signal.part),
            timeline.running(signal.whole),
            timeline.index(context.at),
        )
        for length in _WINDOWS:
            # Most windows end here, so this much is done with plain numbers.
            start = max(0, end - length // HOUR)
            decisions = wholes[end] - wholes[start]
            if decisions < self.min_window or length < shortest or context.at - length < context.reset_at:
                continue
            baseline = self.baseline(signal, timeline.start + start * HOUR)
            gap = (parts[end] - parts[start]) / decisions - baseline.value if baseline else 0
            if baseline and signal.size(gap) >= self._limits.min_effect:
                window = context.recent(length)
                drift = Drift(signal, window, context.baseline_period(window.start), baseline, gap)
                if self._is_real(drift, _WINDOWS[length]):
                    yield drift

    def confirms(self, drift: Drift, signal: Signal) -> bool:
        """Whether *signal*, which counts other cohorts, has surely moved the same way in the same window."""
        decisions = drift.window.of(signal.whole)
        if not decisions or not drift.normal.of(signal.whole):
            return False
        baseline = drift.normal.timeline.derived(baseline_of, signal.part, signal.whole, drift.normal)
        value = signal.value(drift.window)
        error = baseline.error(decisions, drift.window.length, baseline.likelihood_variance(value))
        moved = (value - baseline.value) * (1 if drift.gap > 0 else -1)
        return moved >= max(self._limits.min_effect, self._limits.sigmas * error)

    def margin(
        self, signal: Signal, baseline: RateBaseline, normal: Span, window: Span, cycle: float
    ) -> float:
        """Work out how far *window* must be from the baseline to count as drift."""
        variance = baseline.likelihood_variance if self._in_segment else baseline.widest_variance
        error = baseline.error(window.of(signal.whole), window.length, variance(signal.value(window)))
        young = _YOUNG_ALLOWANCE if normal.length < WEEK and not self._in_segment else 0
        sigmas = self._context.sigmas(self._limits.sigmas, _SEGMENTS_BUDGET)
        return young + max(self._limits.min_effect, cycle + sigmas * error)

    def daily_margin(self, signal: Signal, baseline: RateBaseline) -> float:
        day = self._context.recent(DAY)
        return self.margin(signal, baseline, self._context.baseline_period(day.start), day, _WINDOWS[DAY])

    def onset(self, drift: Drift) -> int:
        signal, window, context = drift.signal, drift.window, self._context
        earliest = max(
            context.reset_at, drift.normal.start + MIN_BASELINE, window.start - window.length - 6 * HOUR
        )
        hours = context.since(min(earliest, window.start))
        return onset(context, hours, signal.part, signal.whole, drift.baseline.value, drift.gap)

    def has_recovered(self, signal: Signal, baseline: RateBaseline, since: int) -> bool:
        """Whether the data shows that the share is back near its baseline."""
        context = self._context
        for length, cycle in _WINDOWS.items():
            window = context.recent(length)
            if context.at - length > since and window.of(signal.whole) >= self.min_window:
                value = signal.value(window)
                margin = self.margin(signal, baseline, context.baseline_period(since), window, cycle)
                during = context.timeline.span(since, window.start)
                moved = abs(value - signal.value(during)) if during.of(signal.whole) else 0
                back = signal.size(value - baseline.value) < min(margin, 2 * self._limits.min_effect) / 2
                if back and (moved > margin or length == WEEK):
                    return True
        return False

    def _is_real(self, drift: Drift, cycle: float) -> bool:
        signal, window, normal, baseline, gap = drift
        caution = _RUNNING_HOUR if self._context.now < self._context.at else 1
        if abs(gap) < caution * self.margin(signal, baseline, normal, window, cycle):
            return False
        if 0 < gap < self._limits.min_effect + 1.5 * _warming_up(signal, normal):
            return False
        for period in (DAY, WEEK):
            usual = normal.same_hours(window, period)
            comparable = window.length < period and usual.of(signal.whole) >= window.of(signal.whole) / 2
            if comparable and (signal.value(usual) - baseline.value) / gap >= 0.5:
                return False
        return True


def as_problem(signal: Signal, usual: float, incident: Span) -> Problem:
    value, decisions = signal.value(incident), incident.of(signal.whole)
    fell = value < usual
    return Problem(
        f"the {signal.name} has {'fallen' if fell else 'risen'} from {usual:.0%} to {value:.0%}, "
        f"over the last {decisions:,.0f} decisions",
        incident.start,
        {
            "signal": signal.key,
            "direction": "down" if fell else "up",
            "baseline": usual,
            "observed": value,
            "decisions": decisions,
        },
        (Sample.STORED, ADDS) if fell else (Sample.NOOP, NOOPS),
        shift=Shift(signal.part, signal.whole, usual),
    )


def tag_whose_mix_explains(signal: Signal, normal: Span, window: Span) -> Segment | None:
    """Find a tag whose values have kept their own shares, and changed only their parts of the traffic.

    Gives the value that moves the whole most.
    """
    if window.timeline.segment is not None:
        return None
    usual, moves = signal.value(normal), defaultdict(list)
    for part in normal.timeline.parts:
        then, now = normal.on(part), window.on(part)
        if part.segment and not is_software(part) and then.of(signal.whole) >= MIN_WINDOW:
            more = now.of(signal.whole) / window.of(signal.whole) - then.of(signal.whole) / normal.of(
                signal.whole
            )
            moves[part.segment.segment.name].append(
                (more * (signal.value(then) - usual), part.segment.segment)
            )
    gap = signal.value(window) - usual
    for values in moves.values():
        if gap and sum(move for move, _ in values) / gap >= 0.5:
            return max(values, key=lambda value: value[0] / gap)[1]
    return None


def _usable_baseline(signal: Signal, normal: Span, min_decisions: int) -> RateBaseline | None:
    enough = normal.length >= MIN_BASELINE and normal.of(signal.whole) >= min_decisions
    return baseline_of(signal.part, signal.whole, normal) if enough else None


def _warming_up(signal: Signal, normal: Span) -> float:
    """Measure how much the share rose in a system's first weeks, as its store filled. It may rise further."""
    timeline, middle = normal.timeline, (normal.start + normal.end) // 2
    before = timeline.span(normal.start - WEEK, normal.start)
    launched = before.of(signal.whole) / WEEK > normal.of(signal.whole) / normal.length / 2
    if launched and normal.start > timeline.first_hour + WEEK:
        return 0
    early, late = timeline.span(normal.start, middle), timeline.span(middle, normal.end)
    # On a quiet system, small talk can hide that rise. It cannot hide the rise in duplicates.
    of_facts = DUPLICATE_SHARE.value(late) - DUPLICATE_SHARE.value(early)
    return max(signal.value(late) - signal.value(early), of_facts * normal.per(DUPLICATE_SHARE.whole, JUDGED))
