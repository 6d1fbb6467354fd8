"""Judging how often something happens, at any volume, when events come in clusters."""

from __future__ import annotations

from math import sqrt
from typing import NamedTuple

from memobs.clock import HOUR
from memobs.health.baseline import MIN_CLUSTERING, RateBaseline, baseline_of
from memobs.health.check import InsufficientData, Problem, Verdict
from memobs.health.context import MIN_BASELINE, WEEK, CheckContext
from memobs.health.intervals import wilson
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


def at_least(
    span: Span, part: Count, whole: Count, sigmas: float, clustering: float = MIN_CLUSTERING
) -> float:
    """The lower end of Wilson's interval for a share, widened for clustering."""
    return wilson(min(1, span.per(part, whole)), span.of(whole) / clustering, sigmas)[0]


def over(context: CheckContext, rate: Rate, limit: float, usual: RateBaseline | None = None) -> Verdict:
    """Judge whether the rate is surely over *limit*, and has not come down since.

    It looks at the last 30, 100, 300 and 3,000 events. In one of those windows, 20 must be bad and the lower
    end of the confidence interval must be over the limit.
    """
    part, whole = rate.part, rate.whole
    if too_few := _too_few(context, rate):
        return too_few
    lately = context.last(_LATELY, whole)
    calm, since = limit - min(limit, 1 - limit) / 3, context.problem_since
    if lately.per(part, whole) <= calm and context.last(_SIZES[0], whole).per(part, whole) <= limit:
        return None
    clustering = usual.clustering if usual else MIN_CLUSTERING
    windows = (window for size in _SIZES if (window := context.last(size, whole)).of(part) >= _MIN_COUNT)
    surely = next((w for w in windows if at_least(w, part, whole, _SIGMAS, clustering) > limit), None)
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
    )


def over_usual(context: CheckContext, rate: Rate, rise: float, default_limit: float) -> Verdict:
    """Judge like `over`, with a limit that is *rise* of the way from the usual rate to 100%.

    Until there is a baseline, the limit is *default_limit*.
    """
    if context.last(_LATELY, rate.whole).per(rate.part, rate.whole) <= min(rise, default_limit) / 4:
        return _too_few(context, rate)  # No limit is this low, so the baseline need not be worked out.
    normal = context.baseline_period(context.last(_SIZES[2], rate.whole).start)
    if normal.length < MIN_BASELINE or normal.of(rate.whole) < _SIZES[2]:
        return over(context, rate, default_limit)
    usual = context.timeline.derived(baseline_of, rate.part, rate.whole, normal)
    return over(context, rate, usual.value + rise * (1 - usual.value), usual)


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

    def evidence(start: int) -> float:
        after = span.timeline.span(start, span.end)
        total = after.of(whole)
        return direction * (after.of(part) - usual * total) / sqrt(total or 1)

    return max(range(span.end - HOUR, span.start - 1, -HOUR), key=evidence)
