"""Checks on deletes: too many, or one that did not finish."""

from __future__ import annotations

from memobs.core.clock import DAY, HOUR
from memobs.health import curves
from memobs.health.check import CheckLimits, Number, Problem, Share, Verdict, check
from memobs.health.context import MAX_BASELINE, WEEK, CheckContext
from memobs.health.signals import cohorts, rates, vanishing
from memobs.health.signals.cohorts import EVERYONE
from memobs.health.signals.counts import DECISIONS, ENTRIES, JUDGED, LISTINGS, UPDATES
from memobs.health.signals.rates import Rate
from memobs.health.timeline import Count, Span
from memobs.store import Measure, Sample, Vanishing


def _judged(*ops: str, but: tuple[str, ...] = ()) -> Count:
    return Count(
        Measure.DECISIONS,
        lambda *labels: curves.is_judged(*labels) and labels[1] in ops and labels[2] not in but,
    )


_DELETING = Rate(_judged("DELETE"), JUDGED, "decisions", "were DELETE", Sample.DELETED)
_CHANGES = _judged("ADD", "UPDATE", "DELETE")
_RETIRING = Rate(
    _judged("DELETE", but=("requested", "merged")), _CHANGES, "changes", "retired a fact", Sample.DELETED
)
_NOT_REPLACING = Rate(
    _judged("DELETE", but=("requested", "merged", "superseded")),
    _CHANGES,
    "changes",
    "deleted a fact, and none updated one",
    Sample.DELETED,
)
_IN_BULK = EVERYONE.of(Count(Measure.DECISIONS, lambda *labels: labels == ("ok", "DELETE", "bulk")))
_ERASED = Count(Measure.VANISHED, Vanishing.ERASED)
_OWNERS_CLEARED, _ALL_CLEARED = Count(Measure.BULK_DELETES, "owner"), Count(Measure.BULK_DELETES, "everyone")
_BULK_DELETES = Count(Measure.BULK_DELETES)
_LEFT, _STILL_LISTED = Count(Measure.LEFT_BEHIND), Count(Measure.LEFT_BEHIND, "listed")
_CLEANED = Count(Measure.VANISHED, Vanishing.CLEANED)
_ONLY_WATCHED = Count(Measure.ONLY_WATCHED)
_LARGE_EXPIRY, _LARGE_CLEANUP = 1 / 3, 3 / 4


class Deleting(CheckLimits):
    max_share: Share = 0.10
    min_entries: Number = 20
    rise: Share = 0.15
    max_retired_share: Share = 0.20


@check(
    "Far more is being deleted than usual",
    "Run `memobs why memory ID` on an example; if the facts were still true, "
    "stop the writes and restore the entries that `memobs damage` lists.",
    Deleting,
    learns=True,
    fires_when_idle=True,
    on_files=True,
)
def delete_burst(context: CheckContext, limits: Deleting) -> Verdict:
    """Fire when deletes shrink the store by `max_share` (10%) and by `min_entries` (20) in a day.

    It also fires when the share of ordinary decisions that are DELETE is surely `rise` (0.15) of the way from
    its usual value to 100%. Until that is accepted, it fires when over `max_retired_share` (20%) of changes
    are deletes that nobody requested, or half as many in a system that never updates. Evictions, clean-ups
    and the erasure of one or two owners among many do not count.
    """
    day = context.since(max(context.at - DAY, context.reset_at))
    for at_once in (_deleted_at_once, _expired_at_once, _cleaned_out):
        if sudden := at_once(context, limits, day):
            return sudden
    if context.level(_ONLY_WATCHED):
        return None  # With no NOOPs in the count, and edits that reword as deletes, shares mean little.
    ordinary = cohorts.ordinary(context)
    verdicts = [rates.over_usual(context, _DELETING.among(ordinary), limits.rise, norm=1 / 3)]
    if not context.accepted_at and context.recent(WEEK).of(_RETIRING.part):
        verdicts.append(rates.over(context, _RETIRING.among(ordinary), limits.max_retired_share))
        if not context.recent(MAX_BASELINE).of(UPDATES):
            verdicts.append(rates.over(context, _NOT_REPLACING.among(ordinary), limits.max_retired_share / 2))
    return rates.first_problem(*verdicts)


def _deleted_at_once(context: CheckContext, limits: Deleting, day: Span) -> Problem | None:
    before = context.level(ENTRIES, ago=day.length)
    least = max(limits.min_entries, limits.max_share * before)
    if before - context.level(ENTRIES) < least:
        return None
    # A bulk delete that gave no ids shows in the next listing, which may be days later.
    deletes, runs = EVERYONE.of(_DELETING.part), context.recent(WEEK) if day.of(_ERASED) else day
    deleted = day.of(deletes)
    if runs.of(_OWNERS_CLEARED) not in (1, 2) or runs.of(_ALL_CLEARED):
        deleted += day.of(_IN_BULK) + day.of(_ERASED)
    if deleted < least:
        return None
    count = max((deletes, _IN_BULK, _ERASED), key=day.of)
    return Problem(
        f"{deleted:,.0f} entries have been deleted in a day, from a store of {before:,.0f}",
        day.first(count) if count is _ERASED else rates.onset(context, day, count, DECISIONS, 0),
        {"count": deleted, "entries": before},
        (Sample.UNLISTED if count is _ERASED else Sample.DELETED, count),
    )


def _cleaned_out(context: CheckContext, limits: Deleting, day: Span) -> Problem | None:
    """Notice a clean-up in the store that takes most of it. A list must not hide a wipe."""
    if (cleaned := day.of(_CLEANED)) < limits.min_entries:
        return None
    if cleaned < _LARGE_CLEANUP * (before := context.timeline.level(ENTRIES, day.first(_CLEANED))):
        return None
    return Problem(
        f"{cleaned:,.0f} entries that were to be cleaned up have gone in a day, of {before:,.0f} in all",
        day.first(_CLEANED),
        {"count": cleaned, "entries": before},
        (Sample.UNLISTED, _CLEANED),
        action="If no clean-up was meant to remove so many, compare the store with its last backup.",
    )


def _expired_at_once(context: CheckContext, limits: Deleting, day: Span) -> Problem | None:
    if (vanished := day.of(vanishing.VANISHED)) < limits.min_entries:
        return None
    expired, before = vanished - sum(vanishing.not_expired(day)), context.level(ENTRIES, ago=day.length)
    earlier = context.timeline.span(day.start - MAX_BASELINE, day.start)
    if expired < max(limits.min_entries, _LARGE_EXPIRY * before, earlier.of(vanishing.VANISHED)):
        return None
    return Problem(
        f"{expired:,.0f} old entries have gone in a day, as if they had expired, from a store of "
        f"{before:,.0f}",
        day.first(vanishing.VANISHED),
        {"count": expired, "entries": before},
        (Sample.VANISHED, vanishing.VANISHED),
        action="If no expiry was meant to remove them, compare the store with its last backup.",
    )


@check(
    "A bulk delete left entries behind",
    "Run `memobs why memory ID` on an example to see its owner. Repeat the delete until a listing and a "
    "search "
    "both come back empty.",
    CheckLimits,
    optional=True,
)
def incomplete_delete(context: CheckContext, limits: CheckLimits) -> Verdict:
    """Fire when an owner's older entries are listed or recalled after a bulk delete of them all.

    A bulk delete was meant to take all if it gave no ids, stopped at a multiple of 50, or took 20 or more and
    most of the entries.
    """
    days = context.recent(3 * DAY)
    if not days.of(_LEFT):
        return None
    last = days.latest(_LEFT)
    if context.at - last > DAY and context.since(last + HOUR).of(LISTINGS):
        return None
    seen = "listed" if context.timeline.span(last, last + HOUR).of(_STILL_LISTED) else "recalled"
    return Problem(
        f"entries that a bulk delete should have removed have still been {seen}",
        context.timeline.span(last - MAX_BASELINE, days.first(_LEFT) + HOUR).latest(_BULK_DELETES),
        {"sightings": days.of(_LEFT)},
        (Sample.LEFT_BEHIND, _LEFT),
    )
