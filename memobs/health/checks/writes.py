"""Checks for writes that do not reach the store."""

from __future__ import annotations

from memobs.clock import DAY, HOUR
from memobs.health import rates
from memobs.health.check import CheckLimits, InsufficientData, Number, Problem, Share, Verdict, check
from memobs.health.context import MAX_BASELINE, WEEK, CheckContext
from memobs.health.counts import (
    ADDS,
    DECISIONS,
    EMPTY_WITH_ENTRIES,
    FOUND,
    JUDGED,
    LISTINGS,
    NOOPS,
    RECALLS,
    STORED,
    UNKNOWN,
    VANISHED_HELD,
    VANISHED_UNSEEN,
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
    DECISIONS,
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
"""Storing nothing counts only if this many facts would normally have been stored. Fewer could be chance."""


class Failures(CheckLimits):
    max_share: Share = 0.05


class NothingStored(CheckLimits):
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
    """Fire when surely over `max_share` (5%) of writes raise an error or cannot be parsed.

    It also fires when the canary's calls raise or time out.
    """
    live = rates.over(context, _FAILED, limits.max_share)
    return with_canary(context, live, CanaryResult.FAILED, "the canary's calls have raised or timed out")


@check(
    "Writes return and nothing is stored",
    "Write a fact by hand and search for it; "
    "check the extraction model's replies and the store's connection.",
    NothingStored,
    severity="critical",
)
def nothing_stored(context: CheckContext, limits: NothingStored) -> Verdict:
    """Fire when the last `min_decisions` (200) decisions were all NOOP.

    If the system has stored facts before, the same hours must normally have stored 50 from that many
    decisions.

    It also fires when, in the last four weeks, 100 writes (half of `min_decisions`) have been accepted and
    100 searches made, and no search or listing has shown an entry.
    """
    if problem := _never_found(context, limits):
        return problem
    if context.recent(MAX_BASELINE).of(JUDGED) < limits.min_decisions:
        return InsufficientData(f"it takes {limits.min_decisions:,} decisions")
    if context.recent(HOUR).of(STORED):
        return None
    month = context.recent(MAX_BASELINE)
    dry_spell = context.since(month.latest(STORED) + HOUR) if month.of(STORED) else month
    offered = dry_spell.of(NOOPS)
    if offered < limits.min_decisions:
        return None
    normal = context.timeline.span(dry_spell.start - MAX_BASELINE, dry_spell.start)
    if normal.of(STORED) and context.problem_since is None:
        # A nightly or weekend job may offer thousands of facts that are all known already.
        usual = [normal, *(normal.same_hours(dry_spell, p) for p in (DAY, WEEK) if dry_spell.length < p)]
        kept = min((span.per(STORED, JUDGED) for span in usual if span.of(JUDGED)), default=1)
        if offered * kept < _MISSED:
            return None
    return Problem(
        f"nothing has been stored: the last {offered:,.0f} decisions were all NOOP",
        dry_spell.first(NOOPS),
        {"decisions": offered},
        (Sample.NOOP, NOOPS),
    )


def _never_found(context: CheckContext, limits: NothingStored) -> Problem | None:
    """Detect writes that claim success while no search or listing shows an entry. It needs no baseline."""
    month = context.recent(MAX_BASELINE)
    if month.of(_RETRIEVED) or month.of(FOUND) or (writes := month.of(_CLAIMED)) < limits.min_decisions / 2:
        return None
    # Where the writes are known to have added entries, only their owners' searches count.
    searches = month.of(EMPTY_WITH_ENTRIES if month.of(ADDS) else RECALLS)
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
    """Fire when `min_count` (5) accepted writes, and `max_share` (2%) of them, go missing in a day.

    A write is missing if it is reported lost, or is absent from the next complete listing.

    It also fires when 50 writes (ten times `min_count`) were queued in a day and a later listing shows
    nothing new, and when the canary cannot find a fact that it has written.
    """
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
    # A write queued just before a listing may still be on its way, so the last hour before it is left out.
    queued = context.timeline.span(day.start, day.latest(LISTINGS) - HOUR)
    no_results = not day.of(_ARRIVALS) and not day.of(JUDGED)
    if no_results and day.of(LISTINGS) and queued.of(_PENDING) >= 10 * limits.min_count:
        return Problem(
            f"{queued.of(_PENDING):,.0f} writes have been queued, and a later listing shows nothing new",
            queued.first(_PENDING),
            {"count": queued.of(_PENDING)},
            (Sample.PENDING, _PENDING),
        )
    return None if day.of(DECISIONS) else InsufficientData("nothing was written in the last day")
