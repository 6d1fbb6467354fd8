"""Checks on the tokens that injected memories take."""

from __future__ import annotations

from math import sqrt

from memobs.core.clock import DAY, HOUR
from memobs.health.check import CheckLimits, Factor, InsufficientData, Number, Problem, Shift, Verdict, check
from memobs.health.context import MIN_BASELINE, WEEK, CheckContext
from memobs.health.signals.baseline import MIN_CLUSTERING
from memobs.health.signals.counts import COUNTED_TRACES, FAILED_TURNS, SUCCESSES, TOKENS, plural
from memobs.health.signals.rates import onset
from memobs.health.timeline import Count, Span
from memobs.store import TOKEN_BUCKETS, Measure, Sample

_MIN_TRACES = 100
_CREEP_WINDOW, _SPIKE_WINDOW = 3 * DAY, 6 * HOUR


def _traces_over(bound: int) -> Count:
    return Count(Measure.TOKEN_BUCKET, lambda upper: float(upper) > bound)


_OVER = {bound: _traces_over(bound) for bound in TOKEN_BUCKETS}


class Creep(CheckLimits):
    factor: Factor = 1.3
    min_tokens: Number = 20


class Spike(CheckLimits):
    factor: Factor = 3.0
    min_tokens: Number = 500
    max_tokens: Number = 32_000
    max_mean: Number = 10_000


@check(
    "Prompts carry more memory and answers are no better",
    "Lower k or the token budget, or shorten the entries; `memobs why turn ID` shows what each one cost.",
    Creep,
    learns=True,
    by_segment=(COUNTED_TRACES,),
)
def token_creep(context: CheckContext, limits: Creep) -> Verdict:
    """Fire when the mean tokens per trace over 3 days are up by `factor` (1.3) and by `min_tokens` (20).

    Each of the 3 days must show half of that rise. It does not fire if task success has risen too, and does
    not judge if the token counter has changed. It takes 10 days of history, and 100 recalls in the last 3.
    """
    window = context.recent(_CREEP_WINDOW)
    normal = context.baseline_period(window.start)
    if normal.length < WEEK or min(normal.of(COUNTED_TRACES), window.of(COUNTED_TRACES)) < _MIN_TRACES:
        return InsufficientData(f"it takes 10 days of history, and {_MIN_TRACES} recalls in the last 3")
    usual, mean = normal.per(TOKENS, COUNTED_TRACES), window.per(TOKENS, COUNTED_TRACES)
    needed = max((limits.factor - 1) * usual, limits.min_tokens)
    # Every day must be up, so that one huge prompt cannot fire the check.
    spans = window.days() if context.problem_since is None else [window]
    if any(day.of(COUNTED_TRACES) and day.per(TOKENS, COUNTED_TRACES) < usual + needed / 2 for day in spans):
        return None
    if context.timeline.derived(_counter, normal) != _counter(window):
        return InsufficientData("the token counter has changed since the baseline")
    success = "task success is unknown"
    if min(normal.of(FAILED_TURNS.whole), window.of(FAILED_TURNS.whole)) >= 30:
        before, after = normal.per(SUCCESSES, FAILED_TURNS.whole), window.per(SUCCESSES, FAILED_TURNS.whole)
        chance = 2 * sqrt(MIN_CLUSTERING * before * (1 - before) / window.of(FAILED_TURNS.whole))
        if after - before > max(0.02, chance):
            return None
        success = f"task success went from {before:.0%} to {after:.0%}"
    return Problem(
        f"recall tokens have risen from {usual:,.0f} to {mean:,.0f} a trace, while {success}",
        onset(context, window, TOKENS, COUNTED_TRACES, usual),
        {"baseline": usual, "observed": mean},
        (Sample.LARGEST, COUNTED_TRACES),
        fires=mean >= usual + needed,
        shift=Shift(TOKENS, COUNTED_TRACES, usual),
    )


def _counter(span: Span) -> str:
    """Name the token counter that counted most of the tokens in *span*."""
    flows = span.timeline.hours.flows(Measure.TOKENS)
    tokens = {labels[0]: sum(sum(flow[a:b]) for a, b in span.ranges) for labels, flow in flows.items()}
    return max(tokens, key=tokens.__getitem__, default="")


@check(
    "A prompt had far more recall tokens than usual",
    "Run `memobs why turn ID` on an example, and put a token budget on the assemble step.",
    Spike,
    learns=True,
    by_segment=(COUNTED_TRACES,),
)
def token_spike(context: CheckContext, limits: Spike) -> Verdict:
    """Fire when one trace in the last 6 hours is far too large, or when the mean jumps.

    A trace is too large if it is over `max_tokens` (32,000), rounded down to a histogram bucket, or over both
    `factor` (3) times the largest normal trace and `min_tokens` (500), rounded up to one.

    The mean has jumped if, over the last 30 traces or more, it is up by `factor` and by `min_tokens`, and is
    1.5 times that of the worst normal hour. Those two tests need a baseline. Until it is accepted, a mean
    over `max_mean` (10,000) fires too.
    """
    hours, lately = context.recent(_SPIKE_WINDOW), context.last(30, COUNTED_TRACES, at_most=DAY)
    if not context.recent(DAY).of(COUNTED_TRACES):
        return InsufficientData("no recall in the last day had its tokens counted")
    normal = context.baseline_period(min(hours.start, lately.start))
    known = normal.length >= MIN_BASELINE and normal.of(COUNTED_TRACES) >= _MIN_TRACES
    bound = max(bound for bound in TOKEN_BUCKETS if bound <= limits.max_tokens)
    if known:
        bound = min(bound, context.timeline.derived(_spike_bound, normal, limits.factor, limits.min_tokens))
    if count := hours.of(_OVER[bound]):
        return Problem(
            f"over {bound:,} tokens of memory have been injected at once, in {count:,.0f} of the last "
            f"{plural(hours.of(COUNTED_TRACES), 'trace')}",
            hours.first(_OVER[bound]),
            {"count": count, "limit": bound},
            (Sample.LARGEST, _OVER[bound]),
            shift=Shift(_OVER[bound], COUNTED_TRACES, 0),
        )
    usual, mean = normal.per(TOKENS, COUNTED_TRACES), lately.per(TOKENS, COUNTED_TRACES)
    if mean > limits.max_mean * 2 / 3 and not context.accepted_at and not (known and usual < mean / 2):
        return Problem(
            f"recall tokens have been {mean:,.0f} a trace, on average",
            lately.start,
            {"observed": mean, "limit": limits.max_mean},
            (Sample.LARGEST, COUNTED_TRACES),
            fires=mean > limits.max_mean and lately.of(COUNTED_TRACES) >= 30,
            shift=Shift(TOKENS, COUNTED_TRACES, 0, limits.max_mean),
        )
    needed = max((limits.factor - 1) * usual, limits.min_tokens)
    if not known or mean < usual + needed / 2:
        return None
    # One owner can dominate an hour, so the mean must also exceed the baseline's highest hour.
    fires = lately.of(COUNTED_TRACES) >= 30 and mean >= max(
        usual + needed, 1.5 * context.timeline.derived(_worst_hour, normal)
    )
    return Problem(
        f"recall tokens have jumped from {usual:,.0f} to {mean:,.0f} a trace",
        onset(context, lately, TOKENS, COUNTED_TRACES, usual),
        {"baseline": usual, "observed": mean},
        (Sample.LARGEST, COUNTED_TRACES),
        fires,
        shift=Shift(TOKENS, COUNTED_TRACES, usual),
    )


def _worst_hour(normal: Span) -> float:
    hours = zip(normal.hourly(TOKENS), normal.hourly(COUNTED_TRACES), strict=True)
    return max((tokens / traces for tokens, traces in hours if traces >= 5), default=0)


def _spike_bound(normal: Span, factor: float, min_tokens: int) -> int:
    """Find the first bucket bound that is *min_tokens* or more, and *factor* times any normal trace."""
    largest = next((bound for bound in TOKEN_BUCKETS if not normal.of(_OVER[bound])), TOKEN_BUCKETS[-1])
    return next((b for b in TOKEN_BUCKETS if b >= max(factor * largest, min_tokens)), TOKEN_BUCKETS[-1])
