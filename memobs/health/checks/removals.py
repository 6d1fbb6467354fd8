"""Checks on entries that leave the store."""

from __future__ import annotations

from memobs.clock import DAY
from memobs.health import curves, rates
from memobs.health.check import CheckLimits, InsufficientData, Number, Problem, Share, Verdict, check
from memobs.health.context import MAX_BASELINE, CheckContext
from memobs.health.counts import DECISIONS, ENTRIES, JUDGED, LISTINGS, VANISHED_HELD
from memobs.health.rates import Rate
from memobs.health.timeline import Count, Span
from memobs.store import Measure, Sample

_DELETES = Count(
    Measure.DECISIONS, lambda status, op, cause: (status, op) == ("ok", "DELETE") and cause != "evicted"
)
_DELETING = Rate(
    Count(Measure.DECISIONS, lambda *labels: curves.is_judged(*labels) and labels[1] == "DELETE"),
    JUDGED,
    "decisions",
    "were DELETE",
    Sample.DELETED,
)
_VANISHED = Count(Measure.VANISHED)


class Shrinking(CheckLimits):
    max_share: Share = 0.10
    min_entries: Number = 20


class Deleting(Shrinking):
    rise: Share = 0.15


@check(
    "Far more is being deleted than usual",
    "Run `memobs why memory ID` on an example; if the facts were still true, "
    "stop the writes and restore the entries.",
    Deleting,
    learns=True,
)
def delete_burst(context: CheckContext, limits: Deleting) -> Verdict:
    """Fire when deletes shrink the store by `max_share` (10%) and by `min_entries` (20) in a day.

    It also fires when the share of decisions that are DELETE is surely `rise` (0.15) of the way from its
    usual value to 100%, or over a third until there is a baseline. Evictions do not count.
    """
    day = context.since(max(context.at - DAY, context.reset_at))
    deleted, before = day.of(_DELETES), context.level(ENTRIES, ago=day.length)
    gone = min(deleted, before - context.level(ENTRIES))
    if gone >= max(limits.min_entries, limits.max_share * before):
        return Problem(
            f"{deleted:,.0f} entries have been deleted in a day, from a store of {before:,.0f}",
            rates.onset(context, day, _DELETES, DECISIONS, 0),
            {"count": deleted, "entries": before},
            (Sample.DELETED, _DELETES),
        )
    return rates.over_usual(context, _DELETING, limits.rise, default_limit=1 / 3)


@check(
    "Entries have left the store with no delete",
    "Stop any repair, migration or expiry job, and compare the store with its last backup.",
    Shrinking,
    severity="critical",
)
def store_shrank(context: CheckContext, limits: Shrinking) -> Verdict:
    """Fire when `max_share` (10%) of the store, and `min_entries` (20), vanish in a day with no delete.

    The loss must also be twice what expiry routinely takes in a day. Only a complete listing shows that an
    entry has vanished, so it takes one in the last four weeks.
    """
    if not context.recent(MAX_BASELINE).of(LISTINGS):
        return InsufficientData("no complete listing has been recorded")
    day = context.recent(DAY)
    if not day.of(_VANISHED):
        return None
    first = day.first(_VANISHED)
    before, after = context.level(ENTRIES, ago=context.at - first), context.level(ENTRIES)
    # An entry that was never seen in the store may be a lost write, unless the count has fallen too.
    gone = max(day.of(VANISHED_HELD), min(day.of(_VANISHED), context.level(ENTRIES, ago=DAY) - after))
    routine = context.timeline.derived(_routine_loss, context.baseline_period(day.start))
    if gone < max(limits.min_entries, limits.max_share * before, 2 * routine):
        return None
    return Problem(
        f"{gone:,.0f} entries have vanished with no delete recorded, which leaves {after:,.0f}",
        first,
        {"count": gone, "entries": after},
        (Sample.VANISHED, _VANISHED),
    )


def _routine_loss(normal: Span) -> float:
    """Estimate what expiry takes in a day. Use the second worst day, as the worst may be an incident."""
    return sorted([0, 0, *(day.of(_VANISHED) for day in normal.days())])[-2]
