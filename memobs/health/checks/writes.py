"""Checks for writes that do not reach the store."""

from __future__ import annotations

from memobs.core.clock import DAY, HOUR
from memobs.health.check import CheckLimits, InsufficientData, Number, Problem, Share, Verdict, check
from memobs.health.context import MAX_BASELINE, WEEK, CheckContext
from memobs.health.signals import cohorts, rates
from memobs.health.signals.counts import (
    ADDS,
    EMPTY_WITH_ENTRIES,
    FAILED_WRITES,
    FOUND,
    JUDGED,
    NOOPS,
    PENDING,
    RECALLS,
    STORED,
    UNKNOWN,
    with_probe,
)
from memobs.health.timeline import Count
from memobs.store import Measure, ProbeResult, Sample

_CLAIMED = Count(ADDS.measure, ADDS.where, plus=(PENDING, UNKNOWN))
_RETRIEVED = Count(Measure.HITS, "retrieved")

_MISSED = 50
"""Storing nothing counts only if this many facts would normally have been stored. Fewer could be chance."""


class Failures(CheckLimits):
    max_share: Share = 0.05


class NothingStored(CheckLimits):
    min_decisions: Number = 200


@check(
    "Writes are failing",
    "Read the error with `memobs why turn ID`; "
    "rate limits and replies that cannot be parsed are the usual causes.",
    Failures,
    severity="critical",
    by_segment=(FAILED_WRITES.part,),
)
def write_failures(context: CheckContext, limits: Failures) -> Verdict:
    """Fire when surely over `max_share` (5%) of ordinary writes raise an error or cannot be parsed.

    It also fires when the probe's calls raise or time out.
    """
    ordinary = cohorts.ordinary(context)
    live = rates.over(context, FAILED_WRITES.among(ordinary), limits.max_share, None, ordinary.from_one_owner)
    if isinstance(live, Problem) and live.fires and context.problem_since is None:
        window = context.since(live.since).on(context.timeline.whole)
        normal = window.timeline.span(live.since - MAX_BASELINE, live.since)
        if cohorts.wave(ordinary, normal, window):
            established = FAILED_WRITES.among(ordinary.established)
            live = rates.over(context, established, limits.max_share, None, ordinary.from_one_owner)
    return with_probe(context, live, ProbeResult.FAILED, "the canary's calls have raised or timed out")


@check(
    "Writes return and nothing is stored",
    "Write a fact by hand and search for it; "
    "check the extraction model's replies and the store's connection.",
    NothingStored,
    severity="critical",
)
def nothing_stored(context: CheckContext, limits: NothingStored) -> Verdict:
    """Fire when the last `min_decisions` (200) ordinary decisions were all NOOP.

    If the system has stored facts before, the same hours must normally have stored 50 from that many
    decisions.

    It also fires when, in the last four weeks, 100 writes (half of `min_decisions`) have been accepted and
    100 searches made, and no search or listing has shown an entry.
    """
    if problem := _never_found(context, limits):
        return problem
    judged, stored, noops = map(cohorts.ordinary(context).of, (JUDGED, STORED, NOOPS))
    month = context.recent(MAX_BASELINE)
    if month.of(judged) < limits.min_decisions:
        return InsufficientData(f"it takes {limits.min_decisions:,} decisions")
    dry_spell = context.since(month.latest(stored) + HOUR) if month.of(stored) else month
    offered = dry_spell.of(noops)
    if offered < max(limits.min_decisions, cohorts.ordinary(context).from_one_owner):
        return None
    normal = context.timeline.span(dry_spell.start - MAX_BASELINE, dry_spell.start)
    if normal.of(stored) and context.problem_since is None:
        # A nightly or weekend job may offer thousands of facts that are all known already.
        usual = [normal, *(normal.same_hours(dry_spell, p) for p in (DAY, WEEK) if dry_spell.length < p)]
        kept = min((span.per(stored, judged) for span in usual if span.of(judged)), default=1)
        if offered * kept < _MISSED:
            return None
    return Problem(
        f"nothing has been stored: the last {offered:,.0f} decisions were all NOOP",
        dry_spell.first(noops),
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
