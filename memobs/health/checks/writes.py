"""Writes that do not end in the store."""

from __future__ import annotations

from memobs.clock import DAY, HOUR
from memobs.health import rates
from memobs.health.check import CheckLimits, InsufficientData, Number, Problem, Share, Verdict, check
from memobs.health.context import NORMAL, WEEK, CheckContext
from memobs.health.counts import (
    ADDS,
    FOUND,
    JUDGED,
    LISTINGS,
    NOOPS,
    RECALLS,
    STOCKED,
    STORED,
    UNKNOWN,
    VANISHED_HELD,
    VANISHED_UNSEEN,
    WRITES,
    with_canary,
)
from memobs.health.rates import Rate
from memobs.health.timeline import Count
from memobs.store import CanaryResult, Measure, Sample

_FAILED = Rate(
    Count(
        Measure.DECISIONS,
        lambda status, op, cause: cause == "unparsable" or (status == "error" and cause != "lost"),
    ),
    WRITES,
    "writes",
    "failed",
    Sample.FAILED,
)
_REPORTED_LOST = Count(Measure.DECISIONS, lambda status, op, cause: cause == "lost")
_LOST = Count(_REPORTED_LOST.measure, _REPORTED_LOST.where, plus=(VANISHED_UNSEEN,))
_PENDING = Count(Measure.DECISIONS, "pending")
_CLAIMED = Count(ADDS.measure, ADDS.where, plus=(_PENDING, UNKNOWN))
_RETRIEVED = Count(Measure.HITS, "retrieved")
_ARRIVALS = Count(Measure.ARRIVALS)

_MISSED = 50
"""How many facts would normally have been stored, before storing none is beyond chance."""


class Failures(CheckLimits):
    max_share: Share = 0.05


class Nothing(CheckLimits):
    min_decisions: Number = 200


class Lost(CheckLimits):
    max_share: Share = 0.02
    min_count: Number = 5


@check(
    "Writes are failing",
    "Read the error with `memobs why turn ID`; "
    "rate limits and replies that cannot be parsed are the usual causes.",
    Failures,
    severity="critical",
)
def write_failures(context: CheckContext, limits: Failures) -> Verdict:
    live = rates.over(context, _FAILED, limits.max_share)
    return with_canary(context, live, CanaryResult.FAILED, "the canary's calls have raised or timed out")


@check(
    "Writes return and nothing is stored",
    "Write a fact by hand and search for it; "
    "check the extraction model's replies and the store's connection.",
    Nothing,
    severity="critical",
)
def nothing_stored(context: CheckContext, limits: Nothing) -> Verdict:
    if problem := _never_found(context, limits):
        return problem
    if context.recent(NORMAL).of(JUDGED) < limits.min_decisions:
        return InsufficientData(f"it takes {limits.min_decisions:,} decisions")
    if context.recent(HOUR).of(STORED):
        return None
    month = context.recent(NORMAL)
    barren = context.since(month.latest(STORED) + HOUR) if month.of(STORED) else month
    offered = barren.of(NOOPS)
    if offered < limits.min_decisions:
        return None
    normal = context.timeline.span(barren.start - NORMAL, barren.start)
    if normal.of(STORED) and context.problem_since is None:
        # A nightly or weekend job may offer thousands of facts that are all known already.
        usual = [normal, *(normal.like(barren, period) for period in (DAY, WEEK) if barren.length < period)]
        kept = min((span.per(STORED, JUDGED) for span in usual if span.of(JUDGED)), default=1)
        if offered * kept < _MISSED:
            return None
    return Problem(
        f"nothing has been stored: the last {offered:,.0f} decisions were all NOOP",
        barren.first(NOOPS),
        {"decisions": offered},
        (Sample.NOOP, NOOPS),
    )


def _never_found(context: CheckContext, limits: Nothing) -> Problem | None:
    """Writes claim success, yet no search or listing has ever shown an entry. It needs no baseline."""
    month = context.recent(NORMAL)
    if month.of(_RETRIEVED) or month.of(FOUND) or (writes := month.of(_CLAIMED)) < limits.min_decisions / 2:
        return None
    # Where the writes are known to have added entries, only their owners' searches count.
    searches = month.of(STOCKED if month.of(ADDS) else RECALLS)
    if searches < limits.min_decisions / 2:
        return None
    return Problem(
        f"{writes:,.0f} writes have been accepted, "
        f"and not one of {searches:,.0f} searches has found anything",
        month.first(_CLAIMED),
        {"writes": writes, "searches": searches},
        (Sample.WRITE, _CLAIMED),
    )


@check(
    "Accepted writes are not in the store",
    "Look in the store's own log and its queue for failed inserts, then write the lost facts again.",
    Lost,
    severity="critical",
)
def lost_writes(context: CheckContext, limits: Lost) -> Verdict:
    live = _missing(context, limits)
    return with_canary(
        context, live, CanaryResult.LOST, "the canary has written a fact and not found it again"
    )


def _missing(context: CheckContext, limits: Lost) -> Verdict:
    day = context.recent(DAY)
    # When old entries vanish with the new, the store has lost them, and that is store_shrank's to report.
    missing = _REPORTED_LOST if day.of(VANISHED_HELD) > day.of(VANISHED_UNSEEN) else _LOST
    lost, accepted = day.of(missing), day.of(ADDS) + day.of(_REPORTED_LOST)
    if lost >= limits.min_count and lost >= limits.max_share * accepted / 2:
        reported = day.of(_REPORTED_LOST) > 0
        return Problem(
            f"accepted writes have gone missing from the store: {lost:,.0f} in the last day",
            day.first(missing),
            {"count": lost, "writes": accepted},
            (Sample.LOST, _REPORTED_LOST) if reported else (Sample.VANISHED, VANISHED_UNSEEN),
            fires=lost >= limits.max_share * accepted,
        )
    # Only what was queued well before a listing can be blamed for not being in it.
    queued = context.timeline.span(day.start, day.latest(LISTINGS) - HOUR)
    unheard = not day.of(_ARRIVALS) and not day.of(JUDGED)
    if unheard and day.of(LISTINGS) and queued.of(_PENDING) >= 10 * limits.min_count:
        return Problem(
            f"{queued.of(_PENDING):,.0f} writes have been queued, and a later listing shows nothing new",
            queued.first(_PENDING),
            {"count": queued.of(_PENDING)},
            (Sample.PENDING, _PENDING),
        )
    return None if day.of(WRITES) else InsufficientData("nothing was written in the last day")
