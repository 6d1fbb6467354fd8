"""Checks that memobs is receiving and storing events. The other checks depend on that."""

from __future__ import annotations

from itertools import groupby

from memobs.clock import DAY, HOUR
from memobs.config_file import Duration
from memobs.health.check import CheckLimits, InsufficientData, Number, Problem, Verdict, check
from memobs.health.context import MAX_BASELINE, WEEK, CheckContext
from memobs.health.counts import DECISIONS
from memobs.health.timeline import Count
from memobs.store import DROP_REASONS, Measure

_TRACES = Count(Measure.TRACES)
_STREAMS = {
    "recall or write": Count(Measure.DECISIONS, plus=(_TRACES,)),
    "write": DECISIONS,
    "recall": _TRACES,
}
_DROPPED = Count(Measure.DROPPED)
_BY_REASON = {reason: Count(Measure.DROPPED, reason) for reason in DROP_REASONS}

_RETIRED = 2 * WEEK
_MISSED = 100
"""A pause counts only if this many events would normally have come in it. Fewer could be chance."""


class Silence(CheckLimits):
    after: Duration = 2 * HOUR


class Drops(CheckLimits):
    min_count: Number = 10


@check(
    "Nothing is being recorded",
    "Check that the application is up and still instrumented; `memobs doctor` says why nothing is recorded.",
    Silence,
    learns=True,
    fires_when_idle=True,
)
def silence(context: CheckContext, limits: Silence) -> Verdict:
    """Fire when recalls or writes have stopped for `after` (2 hours), and 100 were expected in that time.

    The pause must also exceed twice the longest normal pause plus an hour, or that pause plus two days if
    less. A young system must pause for over 3 days. Young means under a week of history, or under a day for
    one that has never paused. After two weeks of silence a system counts as retired.
    """
    month = context.recent(MAX_BASELINE)
    verdict: Verdict = InsufficientData("nothing has been recorded for two weeks")
    for name, stream in _STREAMS.items():
        since = month.latest(stream) + HOUR
        quiet = context.now - since
        if not month.of(stream) or quiet > _RETIRED or since + limits.after <= context.accepted_at:
            continue
        verdict = None
        if quiet < limits.after:
            continue
        normal = context.timeline.span(max(since - MAX_BASELINE, context.timeline.first_hour), since)
        if normal.of(stream) < _MISSED:
            continue
        longest = context.timeline.derived(_longest_gap, context, stream, since)
        allowed = min(2 * longest + HOUR, longest + 2 * DAY)
        if context.baseline_period(since).length < (WEEK if longest else DAY):
            allowed = 3 * DAY  # A young system that rests at night may also rest at weekends.
        if quiet <= allowed:
            continue
        usual = (
            normal.same_hours(context.since(since), DAY) if normal.length >= DAY and quiet < DAY else normal
        )
        missed = usual.of(stream) * quiet / (usual.length or HOUR)
        if missed >= _MISSED:
            return Problem(
                f"no {name} has been recorded, for {quiet / HOUR:,.0f} hours in which about {missed:,.0f} "
                "were to be expected",
                since,
                {"hours": quiet / HOUR, "expected": round(missed)},
            )
    return verdict


def _longest_gap(context: CheckContext, stream: Count, until: int) -> int:
    idle = (amount == 0 for amount in context.baseline_period(until).hourly(stream))
    return HOUR * max((len(list(hours)) for is_idle, hours in groupby(idle) if is_idle), default=0)


@check(
    "memobs is losing events",
    "Read the `memobs` log of the application, and run `memobs doctor`; until it stops, "
    "every count is too low.",
    Drops,
    per_system=False,
)
def events_dropped(context: CheckContext, limits: Drops) -> Verdict:
    """Fire when memobs has lost `min_count` (10) events in the last 6 hours."""
    hours = context.recent(6 * HOUR)
    if not (count := hours.of(_DROPPED)):
        return None
    reasons = {reason: int(lost) for reason, each in _BY_REASON.items() if (lost := hours.of(each))}
    return Problem(
        f"memobs has been losing events: {count:,.0f} in the last 6 hours "
        f"({', '.join(f'{lost:,} {reason}' for reason, lost in reasons.items())})",
        hours.first(_DROPPED),
        {"count": count, "reasons": reasons},
        fires=count >= limits.min_count,
    )
