"""Changes that would page, were they not the doing of a job, a heavy owner or newcomers."""

from __future__ import annotations

from typing import NamedTuple

from memobs.core.clock import DAY
from memobs.core.tags import Segment
from memobs.health.check import CheckLimits, Problem, Verdict, check
from memobs.health.context import CheckContext
from memobs.health.signals import cohorts, rates
from memobs.health.signals.cohorts import EVERYONE, Cohorts
from memobs.health.signals.counts import FAILED_WRITES
from memobs.health.signals.drifting import (
    NOOP_RATIO,
    DriftTest,
    Signal,
    among,
    as_problem,
    tag_whose_mix_explains,
)
from memobs.health.timeline import Span

_SHIFT_WINDOW = 2 * DAY
_FAILURES = Signal("write_failures", "share of writes that fail", FAILED_WRITES.part, FAILED_WRITES.whole)


@check(
    "Unusual traffic has moved a rate",
    "Ordinary users are not affected. Check that the job, the heavy owner or the new users are expected, and "
    "read the examples.",
    CheckLimits,
    optional=True,
)
def traffic_shift(context: CheckContext, limits: CheckLimits) -> Verdict:
    """Fire when all the traffic would fire `noop_drift` or `write_failures`, and one part of it is the cause.

    That part is the writes outside turns, the heaviest owners, new owners, or a new mix of a tag's values.
    """
    return rates.first_problem(_shifted_ratio(context), _shifted_failures(context))


def _shifted_ratio(context: CheckContext) -> Verdict:
    limits = context.peers.limits("noop_drift")
    test, signal = DriftTest(context, limits), among(NOOP_RATIO, EVERYONE)
    if cannot := test.cannot_judge():
        return cannot
    if context.problem_since is not None:
        # It ends as the new traffic becomes the baseline, or stops.
        window = context.since(max(context.problem_since, context.at - _SHIFT_WINDOW))
        normal = context.baseline_period(window.start)
        if abs(signal.value(window) - signal.value(normal)) < limits.min_effect or not window.of(
            signal.whole
        ):
            return None
        cause = _cause(context, NOOP_RATIO, normal, window)
        return cause and cause.of(as_problem(signal, signal.value(normal), window))
    for drift in test.drifts(signal, shortest=DAY):
        if cause := _cause(context, NOOP_RATIO, drift.normal, drift.window):
            return cause.of(as_problem(signal, drift.baseline.value, context.since(test.onset(drift))))
    return None


def _shifted_failures(context: CheckContext) -> Verdict:
    limit = context.peers.limits("write_failures").max_share
    problem = rates.over(context, FAILED_WRITES.among(EVERYONE), limit)
    if not isinstance(problem, Problem):
        return problem
    others = FAILED_WRITES.among(cohorts.ordinary(context).established)
    if context.last(100, others.whole).per(others.part, others.whole) > limit:
        return None
    cause = _cause(context, _FAILURES, context.since(context.at), context.since(problem.since))
    return cause and cause.of(problem)


class _Cause(NamedTuple):
    segment: Segment
    words: str

    def of(self, problem: Problem) -> Problem:
        return problem._replace(
            what=f"{problem.what}, because of {self.words}", segment=self.segment, shift=None
        )


def _cause(context: CheckContext, signal: Signal, normal: Span, window: Span) -> _Cause | None:
    """Name the part of the traffic without which under half of the change is left, if there is one."""

    def gap(counted: Cohorts) -> float:
        each = among(signal, counted)
        return each.value(window) - each.value(normal) if window.of(each.whole) else 0

    ordinary, whole_gap = cohorts.ordinary(context), gap(EVERYONE)
    suspects = [cohorts.BACKGROUND, cohorts.HEAVY]
    if cohorts.wave(ordinary, context.baseline_period(window.start), window):
        suspects.append(cohorts.NEWCOMERS)
    left, cohort = min((gap(EVERYONE.without(each, ordinary)) / (whole_gap or 1), each) for each in suspects)
    if whole_gap and left < 0.5:
        return _Cause(cohort, cohorts.NAMES[cohort])
    tag = tag_whose_mix_explains(among(signal, EVERYONE), normal, window) if normal.length else None
    return tag and _Cause(tag, f"a change in how much of the traffic is from {tag.name} {tag.value}")
