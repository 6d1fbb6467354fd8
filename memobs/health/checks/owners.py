"""A check that memories are kept under the owners who will search for them."""

from __future__ import annotations

from functools import cache

from memobs.core.clock import DAY, HOUR
from memobs.health.check import CheckLimits, InsufficientData, Number, Problem, Share, Verdict, check
from memobs.health.context import MAX_BASELINE, WEEK, CheckContext
from memobs.health.signals import cohorts, rates
from memobs.health.signals.cohorts import Cohorts
from memobs.health.signals.counts import ADDS, RECALLS, plural
from memobs.health.signals.rates import Rate
from memobs.health.timeline import Count
from memobs.store import Measure, Place, Sample, Vanishing

_ORPHANS, _LISTINGS = Count(Measure.ORPHANS), Count(Measure.INVENTORIES)
_REASSIGNED = Count(Measure.VANISHED, Vanishing.REASSIGNED)
_MIN_RECALLS = 30


class OwnerLimits(CheckLimits):
    min_entries: Number = 5
    rise: Share = 0.30
    max_share: Share = 0.70


@check(
    "Memories are kept under the wrong owner, or none",
    "Check that writes and searches take the user's id from the same place, and that an update keeps it.",
    OwnerLimits,
    learns=True,
    fires_when_idle=True,
)
def owner_mismatch(context: CheckContext, limits: OwnerLimits) -> Verdict:
    """Fire when a listing shows that `min_entries` (5) entries have lost their owner, or have another.

    It also fires when the share of new entries that go to owners who never search has surely risen. The limit
    is `rise` (0.3) of the way from the usual share to 100%, and at most `max_share` (70%).
    """
    unread: Verdict = InsufficientData(f"it takes {_MIN_RECALLS} recalls in a week")
    if context.recent(WEEK).of(RECALLS) >= _MIN_RECALLS:
        rate = _unread(cohorts.ordinary(context).places)
        unread = rates.over_usual(context, rate, limits.rise, limits.max_share)
    return rates.first_problem(unread, *_disowned(context, limits))


@cache
def _unread(places: frozenset[Place]) -> Rate:
    unread, added = Count(Measure.UNREAD, places.__contains__), Cohorts(places).of(ADDS)
    return Rate(unread, added, "new entries", "were stored for an owner who never searches", Sample.STORED)


def _disowned(context: CheckContext, limits: OwnerLimits) -> list[Problem]:
    month = context.since(max(context.at - MAX_BASELINE, context.reset_at))
    if not month.of(_ORPHANS) and not month.of(_REASSIGNED):
        return []
    problems, day = [], month.since(context.at - DAY)
    # Each listing counts the same entries again.
    last = month.since(month.latest(_LISTINGS) - DAY + HOUR)
    orphans = last.per(_ORPHANS, _LISTINGS)
    accepted = context.baseline_period(last.start).per(_ORPHANS, _LISTINGS) if context.accepted_at else 0
    if orphans >= limits.min_entries + 2 * accepted:
        what = f"about {plural(orphans, 'entry has', 'entries have')} been listed without an owner"
        problems.append(Problem(what, month.first(_ORPHANS), {"count": round(orphans)}))
    if (moved := day.of(_REASSIGNED)) >= limits.min_entries:
        what = f"{plural(moved, 'entry has', 'entries have')} been listed under another owner"
        problems.append(
            Problem(what, day.first(_REASSIGNED), {"count": moved}, (Sample.UNLISTED, _REASSIGNED))
        )
    return problems
