"""Checks that the books balance: what was accepted is in the store, whole, until it is deleted."""

from __future__ import annotations

from memobs.core.clock import DAY, HOUR
from memobs.health.check import CheckLimits, InsufficientData, Number, Problem, Share, Verdict, check
from memobs.health.context import MAX_BASELINE, WEEK, CheckContext
from memobs.health.signals import queued, rates, vanishing
from memobs.health.signals.counts import (
    ADDS,
    DECISIONS,
    ENTRIES,
    LISTINGS,
    PENDING,
    STORED,
    UNKNOWN,
    UPDATES,
    plural,
    with_probe,
)
from memobs.health.signals.rates import Rate
from memobs.health.signals.vanishing import HELD, UNSEEN, VANISHED
from memobs.health.timeline import Count, Span
from memobs.store import Measure, ProbeResult, Sample

_REPORTED_LOST = Count(Measure.DECISIONS, lambda status, op, cause: cause == "lost")
_LOST = Count(_REPORTED_LOST.measure, _REPORTED_LOST.where, plus=(UNSEEN,))
_ACCEPTED = Count(ADDS.measure, ADDS.where, plus=(_REPORTED_LOST,))
# Each of these may have removed an entry, and did not say which.
_MAY_HAVE_REMOVED = Count(Measure.UNNAMED_DELETES, plus=(PENDING, UNKNOWN))
_LARGE_LOSSES = Count(Measure.TEXT_LOSS, lambda by, size: size == "large")
_FILES_GUTTED = Count(Measure.TEXT_LOSS, "file")
_CUT_BY_STORE = Count(Measure.TEXT_LOSS, "store")
_SHORTENED = Rate(
    Count(Measure.TEXT_LOSS, "update"),
    UPDATES,
    "updates",
    "dropped half of the text or more",
    Sample.SHORTENED,
)
_AGES_KNOWN_AFTER = 10 * DAY
"""Until then, an old entry that was there from the start cannot be told from a young one."""


class Lost(CheckLimits):
    max_share: Share = 0.02
    min_count: Number = 5


class Shrinking(CheckLimits):
    max_share: Share = 0.10
    max_slow_share: Share = 0.05
    min_entries: Number = 20


class TextLoss(CheckLimits):
    max_share: Share = 0.02
    min_count: Number = 5
    max_update_share: Share = 0.25


@check(
    "Accepted writes are not in the store",
    "Look in the store's own log and its queue for failed inserts, then write the lost facts again.",
    Lost,
    severity="critical",
    learns=True,
    fires_when_idle=True,
)
def lost_writes(context: CheckContext, limits: Lost) -> Verdict:
    """Fire when `min_count` (5) accepted writes, and `max_share` (2%) of them, have gone missing.

    A write is missing if it is reported lost, or is absent from the next complete listing for no known
    reason. On a quiet system, losses add up for as long as four weeks.

    It also fires when 50 writes (ten times `min_count`) were queued and a later listing shows nothing new,
    when queued writes surely give a quarter fewer entries than before, and when the probe loses a fact.
    """
    live = _missing(context, limits) or queued.never_arrived(context, 10 * limits.min_count)
    idle = (
        None if context.recent(DAY).of(DECISIONS) else InsufficientData("nothing was written in the last day")
    )
    return with_probe(
        context, live or idle, ProbeResult.LOST, "the canary has written a fact and not found it again"
    )


def _missing(context: CheckContext, limits: Lost) -> Problem | None:
    since = context.problem_since
    if since is None and not context.recent(HOUR).of(_LOST):
        return None
    enough = limits.min_count / max(limits.max_share, 1e-6)
    start = since or max(context.reset_at, context.last(enough, _ACCEPTED, DAY, MAX_BASELINE).start)
    window = context.since(start)
    vanished, reported = vanishing.not_expired(window), window.of(_REPORTED_LOST)
    # When old entries vanish with the new, the store has lost them, and that is store_shrank's to report.
    unseen = (
        max(0, vanished.unseen - window.of(_MAY_HAVE_REMOVED) / 10) if vanished.unseen >= vanished.held else 0
    )
    lost, accepted = reported + round(unseen), _checked_by(window).of(_ACCEPTED)
    usual = context.baseline_period(start).per(_LOST, _ACCEPTED) if context.accepted_at else 0
    if since is None and lost < max(limits.min_count, (limits.max_share + 2 * usual) * accepted):
        return None
    if since is not None and (not lost or _has_stopped(context, window, _LOST, _ACCEPTED)):
        return None
    return Problem(
        f"accepted writes have gone missing from the store: {lost:,.0f} of the last "
        f"{max(lost, accepted):,.0f}",
        window.first(_LOST),
        {"count": lost, "writes": accepted},
        (Sample.LOST, _REPORTED_LOST) if reported else (Sample.VANISHED, UNSEEN),
    )


def _checked_by(window: Span) -> Span:
    """Extend a window back to the listing before it, whose later writes its own first listing checks."""
    before = window.timeline.span(window.start - MAX_BASELINE, window.start)
    return window.timeline.span(before.latest(LISTINGS), window.end) if window.of(UNSEEN) else window


def _has_stopped(context: CheckContext, window: Span, losses: Count, exposure: Count) -> bool:
    """Whether there has been no loss for a day, and for long enough that three were to be expected."""
    last = window.latest(losses) + HOUR
    quiet, losing = context.since(last), _checked_by(context.timeline.span(window.start, last))
    checked = context.timeline.span(last, quiet.latest(LISTINGS)) if window.of(VANISHED) else quiet
    expected = checked.of(exposure) * losing.per(losses, exposure)
    return quiet.length > WEEK or (quiet.length >= DAY and expected >= 3)


@check(
    "Entries have left the store with no delete",
    "Stop any repair, migration or expiry job, and compare the store with its last backup.",
    Shrinking,
    severity="critical",
    learns=True,
    fires_when_idle=True,
)
def store_shrank(context: CheckContext, limits: Shrinking) -> Verdict:
    """Fire when `max_share` (10%) of the store, and `min_entries` (20), vanish in a day for no known reason.

    A migration, a merge, an erasure, a clean-up and expiry are known reasons. It also fires when
    `max_slow_share` (5%) and `min_entries` vanish within four weeks, unless such losses have been accepted.
    Only a complete listing shows that an entry has vanished, so it takes one in the last four weeks.
    """
    if not context.recent(MAX_BASELINE).of(LISTINGS):
        return InsufficientData("no complete listing has been recorded")
    since = context.problem_since
    if since is not None:
        incident = context.since(since)
        # A single loss is over after a day. One that was spread over days may only be pausing.
        pause = DAY if incident.latest(VANISHED) - since < DAY else 3 * DAY
        going_on = any(vanishing.not_expired(context.recent(pause)))
        return _shrank(context, incident, sum(vanishing.not_expired(incident))) if going_on else None
    if not context.recent(HOUR).of(VANISHED):
        return None
    return _shrank_in_a_day(context, limits) or _shrank_slowly(context, limits)


def _shrank_in_a_day(context: CheckContext, limits: Shrinking) -> Problem | None:
    day = context.since(max(context.at - DAY, context.reset_at))
    loss, before = vanishing.not_expired(day), context.timeline.level(ENTRIES, day.first(VANISHED))
    # An entry that was never seen in the store may be a lost write, unless the count has fallen too.
    gone = max(loss.held, min(sum(loss), context.level(ENTRIES, ago=DAY) - context.level(ENTRIES)))
    routine = context.timeline.derived(vanishing.routine, context.baseline_period(day.start))
    enough = gone - day.of(_MAY_HAVE_REMOVED) / 10 >= max(
        limits.min_entries, limits.max_share * before, 2 * routine
    )
    return _shrank(context, day, gone) if enough else None


def _shrank_slowly(context: CheckContext, limits: Shrinking) -> Problem | None:
    month = context.since(max(context.at - MAX_BASELINE, context.reset_at))
    if context.at - context.timeline.first_hour < _AGES_KNOWN_AFTER:
        return None
    gone = vanishing.not_expired(month).held - month.of(_MAY_HAVE_REMOVED)
    usual = context.baseline_period(month.start) if context.accepted_at else None
    allowed = 2 * usual.of(HELD) * month.length / max(DAY, usual.length) if usual else 0
    enough = gone >= allowed + max(limits.min_entries, limits.max_slow_share * context.level(ENTRIES))
    return _shrank(context, month, gone) if enough else None


def _shrank(context: CheckContext, span: Span, gone: float) -> Problem:
    return Problem(
        f"{gone:,.0f} entries have vanished with no delete recorded, which leaves "
        f"{context.level(ENTRIES):,.0f}",
        span.first(VANISHED),
        {"count": gone, "entries": context.level(ENTRIES)},
        (Sample.VANISHED, VANISHED),
    )


@check(
    "Entries have lost much of their text",
    "Run `memobs why memory ID` on an example for its earlier text. Then check the update prompt, or the "
    "size "
    "of the store's column.",
    TextLoss,
    optional=True,
    on_files=True,
)
def content_loss(context: CheckContext, limits: TextLoss) -> Verdict:
    """Fire when an update or the store has cut 200 tokens from one text in the last day.

    It also fires when surely over `max_update_share` (25%) of updates halve their text, and when `min_count`
    (5) texts, and `max_share` (2%) of those stored, have come back cut short in the last week, and when a
    rewrite has dropped most of a watched file in the last day.
    """
    day, week = context.recent(DAY), context.recent(WEEK)
    if files := day.of(_FILES_GUTTED):
        return Problem(
            f"a rewrite has dropped most of {plural(files, 'file')}",
            day.first(_FILES_GUTTED),
            {"count": files},
            (Sample.WRITE, _FILES_GUTTED),
            action="`memobs damage --since 1d` lists what went, with its earlier text.",
        )
    if not context.recent(MAX_BASELINE).of(STORED):
        return InsufficientData("nothing has been stored for four weeks")
    cut, least = week.of(_CUT_BY_STORE), max(limits.min_count, limits.max_share * week.of(STORED))
    if cut >= least / 2 and cut:
        what = f"{plural(cut, 'text has', 'texts have')} come back from the store cut short"
        by_store = Problem(
            what, week.first(_CUT_BY_STORE), {"count": cut}, (Sample.CUT, _CUT_BY_STORE), cut >= least
        )
    else:
        by_store = None
    large = None
    if count := day.of(_LARGE_LOSSES):
        what = f"{plural(count, 'entry has', 'entries have')} lost hundreds of tokens of text at once"
        large = Problem(what, day.first(_LARGE_LOSSES), {"count": count}, (Sample.CUT, _LARGE_LOSSES))
    return rates.first_problem(by_store, large, rates.over(context, _SHORTENED, limits.max_update_share))
