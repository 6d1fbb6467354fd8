"""Judging how often something happens, at any volume, when events come in clusters."""

from __future__ import annotations

from math import sqrt
from typing import NamedTuple

from memobs.core.clock import HOUR
from memobs.health.check import InsufficientData, Problem, Shift, Verdict
from memobs.health.context import MIN_BASELINE, WEEK, CheckContext
from memobs.health.intervals import wilson
from memobs.health.signals.baseline import MIN_CLUSTERING, RateBaseline, baseline_of
from memobs.health.signals.cohorts import Cohorts
from memobs.health.timeline import Count, Span
from memobs.store import Sample

_SIZES = (30, 100, 300, 3_000)
"""Window sizes, in events. Small ones catch a total failure soon, and large ones catch a partial one."""
_LATELY = 100
_MIN_COUNT = 20
"""A window needs this many bad events, which is more than one unlucky conversation can have."""
_SIGMAS = 3.0


class Rate(NamedTuple):
    """A share to judge: *part* counts the bad events, and *whole* all of them."""

    part: Count
    whole: Count
    events: str
    """What the whole counts, in the plural."""
    fault: str
    """Completes "12 of the last 80 events ..."."""
    sample: Sample

    def among(self, cohorts: Cohorts) -> Rate:
        """Narrow a rate of decisions down to some cohorts."""
        return self._replace(part=cohorts.of(self.part), whole=cohorts.of(self.whole))


def at_least(
    span: Span, part: Count, whole: Count, sigmas: float, clustering: float = MIN_CLUSTERING
) -> float:
    """The lower end of Wilson's interval for a share, widened for clustering."""
    return wilson(min(1, span.per(part, whole)), span.of(whole) / clustering, sigmas)[0]


def over(
    context: CheckContext, rate: Rate, limit: float, usual: RateBaseline | None = None, min_count: float = 0
) -> Verdict:
    """Judge whether the rate is surely over *limit*, and has not come down since.

    It looks at the last 30, 100, 300 and 3,000 events. In one of those windows, 20 must be bad, or
    *min_count* if that is more, and the lower end of the confidence interval must be over the limit.
    """
    part, whole = rate.part, rate.whole
    if too_few := _too_few(context, rate):
        return too_few
    lately = context.last(_LATELY, whole)
    calm, since = limit - min(limit, 1 - limit) / 3, context.problem_since
    if lately.per(part, whole) <= calm and context.last(_SIZES[0], whole).per(part, whole) <= limit:
        return None
    clustering = usual.clustering if usual else MIN_CLUSTERING
    least, sigmas = max(_MIN_COUNT, min_count), context.sigmas(_SIGMAS)
    windows = (window for size in _SIZES if (window := context.last(size, whole)).of(part) >= least)
    surely = next((w for w in windows if at_least(w, part, whole, sigmas, clustering) > limit), None)
    if since is None and surely:
        since = onset(context, context.since(min(lately.start, surely.start)), part, whole, calm)
    incident = lately if since is None else context.since(since)
    total = incident.of(whole)
    count = min(incident.of(part), total)
    against = "" if usual is None else f", against {usual.value:.0%} normally"
    return Problem(
        f"{count:,.0f} of the last {total:,.0f} {rate.events} {rate.fault} "
        f"({count / (total or 1):.0%}{against})",
        incident.start,
        {"count": count, "total": total, "limit": limit, "baseline": usual and usual.value},
        (rate.sample, part),
        fires=surely is not None,
        shift=Shift(part, whole, usual.value) if usual else Shift(part, whole, 0, limit),
    )


def over_usual(context: CheckContext, rate: Rate, rise: float, norm: float) -> Verdict:
    """Judge like `over`, with a limit that is *rise* of the way from the usual rate to 100%.

    The limit is never over *norm*, however bad the usual rate is, until someone accepts that rate.
    """
    if context.last(_LATELY, rate.whole).per(rate.part, rate.whole) <= min(rise, norm) / 4:
        return _too_few(context, rate)  # No limit is this low, so the baseline need not be worked out.
    normal = context.baseline_period(context.last(_SIZES[2], rate.whole).start)
    if normal.length < MIN_BASELINE or normal.of(rate.whole) < _SIZES[2]:
        unknown = InsufficientData(f"the accepted baseline takes 3 days and {_SIZES[2]} {rate.events}")
        return unknown if context.accepted_at else over(context, rate, norm)
    usual = normal.timeline.derived(baseline_of, rate.part, rate.whole, normal)
    limit = usual.value + rise * (1 - usual.value)
    if limit > norm and not context.accepted_at:
        return over(context, rate, norm, usual if usual.value < norm else None)
    return over(context, rate, limit, usual)


def first_problem(*verdicts: Verdict) -> Verdict:
    """Combine the verdicts of one check's tests. A problem that fires comes first."""
    problems = [verdict for verdict in verdicts if isinstance(verdict, Problem)]
    if problems:
        return max(problems, key=lambda problem: problem.fires)
    return None if None in verdicts else verdicts[0]


def _too_few(context: CheckContext, rate: Rate) -> InsufficientData | None:
    enough = context.recent(WEEK).of(rate.whole) >= _SIZES[0]
    return None if enough else InsufficientData(f"it takes {_SIZES[0]} {rate.events} in a week")


def onset(
    context: CheckContext, span: Span, part: Count, whole: Count, usual: float, direction: float = 1
) -> int:
    """Estimate the hour of *span* in which the share stepped away from *usual*.

    The sign of *direction* says whether it went up or down. An open finding keeps the onset that it has.
    """
    if context.problem_since is not None:
        return context.problem_since

    parts, wholes, (first, end) = span.timeline.running(part), span.timeline.running(whole), span.ranges[0]

    def evidence(hour: int) -> float:
        total = wholes[end] - wholes[hour]
        return direction * (parts[end] - parts[hour] - usual * total) / sqrt(max(total, 0) or 1)

    return span.timeline.start + HOUR * max(range(end - 1, first - 1, -1), key=evidence, default=first)
