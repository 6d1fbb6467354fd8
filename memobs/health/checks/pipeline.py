"""Checks that memobs is receiving and storing events. The other checks depend on that."""

from __future__ import annotations

from itertools import groupby

from memobs.core.clock import DAY, HOUR, MINUTE, hour_of
from memobs.files.config_file import Duration
from memobs.health.check import CheckLimits, InsufficientData, Number, Problem, Share, Verdict, check
from memobs.health.context import MAX_BASELINE, WEEK, CheckContext
from memobs.health.intervals import wilson
from memobs.health.signals.baseline import MIN_CLUSTERING
from memobs.health.signals.counts import DECISIONS, FOUND
from memobs.health.timeline import Count, Span
from memobs.store import DROP_REASONS, Measure, waits

_TRACES = Count(Measure.TRACES)
_STREAMS = {
    "recall or write": Count(Measure.DECISIONS, plus=(_TRACES,)),
    "write": DECISIONS,
    "recall": _TRACES,
}
_DROPPED = Count(Measure.DROPPED)
_BY_REASON = {reason: Count(Measure.DROPPED, reason) for reason in DROP_REASONS}
_LONG_WAITS = {stage: Count(Measure.LONG_WAITS, stage) for stage in (waits.INBOX, waits.CLICKHOUSE)}
_STAGES = {
    waits.INBOX: (
        "to be folded, so curves and alerts are behind",
        "Start more replicas of `memobs serve --ingest`, and read their logs.",
    ),
    waits.CLICKHOUSE: (
        "to be sent to ClickHouse",
        "Run `memobs doctor` beside `memobs serve`, which needs MEMOBS_EVENTS to send them.",
    ),
}

_RETIRED = 2 * WEEK
_MISSED = 100
"""A pause counts only if this many events would normally have come in it. Fewer could be chance."""


class Silence(CheckLimits):
    after: Duration = 2 * HOUR
    min_writes_per_recall: Share = 0.02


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

    Until it is accepted, it also fires when there have surely been under `min_writes_per_recall` (0.02)
    writes or new entries for each recall, over at least 3 days.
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
        missed = usual.of(stream) * quiet / (usual.length or HOUR) * _lull(normal, stream)
        if missed >= _MISSED:
            return Problem(
                f"no {name} has been recorded, for {quiet / HOUR:,.0f} hours in which about {missed:,.0f} "
                "were to be expected",
                since,
                {"hours": quiet / HOUR, "expected": round(missed)},
            )
    return (None if context.accepted_at else _hardly_writes(context, limits)) or verdict


def _lull(normal: Span, stream: Count) -> float:
    """Give under 1 if traffic had dwindled to under a third in its last day, as over a holiday."""
    lately = normal.since(normal.end - DAY)
    return min(1, 3 * lately.of(stream) / lately.length / (normal.of(stream) / normal.length))


def _hardly_writes(context: CheckContext, limits: Silence) -> Problem | None:
    day = context.recent(DAY)
    if day.of(DECISIONS) > 2 * limits.min_writes_per_recall * max(100, day.of(_TRACES)):
        return None
    month = context.recent(MAX_BASELINE)
    month = month.since(month.first(_TRACES) + HOUR)  # A first listing finds what was there already.
    writes, recalls = month.of(DECISIONS), month.of(_TRACES)
    if month.length < 3 * DAY or not context.recent(WEEK).of(_TRACES):
        return None
    share = min(1, (writes + month.of(FOUND)) / (recalls or 1))
    if share >= limits.min_writes_per_recall:
        return None
    return Problem(
        f"recalls have gone on and writes have not: {writes:,.0f} were recorded beside {recalls:,.0f} "
        "recalls",
        month.start,
        {"writes": writes, "recalls": recalls},
        fires=wilson(share, recalls / MIN_CLUSTERING, 2)[1] < limits.min_writes_per_recall,
        action="Check that the code that writes memories runs, and is instrumented. If this memory is only "
        "read, run `memobs accept silence`.",
    )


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


@check(
    "Events are piling up inside memobs",
    "Read the log of `memobs serve`, and run `memobs doctor` beside it.",
    CheckLimits,
    per_system=False,
)
def backlog(context: CheckContext, limits: CheckLimits) -> Verdict:
    """Fire when an event has waited over 10 minutes in the inbox or for ClickHouse, within the hour."""
    waiting = context.timeline.derived(waits.began, context.timeline.db)
    for stage, (purpose, action) in _STAGES.items():
        since = waiting.get(stage, context.now)
        if context.now - since > waits.TOO_LONG or context.recent(HOUR).of(_LONG_WAITS[stage]):
            return Problem(
                f"events have been waiting over {waits.TOO_LONG // MINUTE} minutes {purpose}",
                hour_of(min(since, context.at - HOUR)),
                {"stage": stage},
                action=action,
            )
    return None
