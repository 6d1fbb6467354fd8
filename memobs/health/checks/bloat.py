"""Checks for a store that fills with entries that nobody needs."""

from __future__ import annotations

from statistics import median

from memobs.core.clock import DAY, HOUR
from memobs.health import curves
from memobs.health.check import CheckLimits, Factor, InsufficientData, Number, Problem, Share, Verdict, check
from memobs.health.context import MAX_BASELINE, WEEK, CheckContext
from memobs.health.signals import cohorts, rates
from memobs.health.signals.counts import ADDS, ENTRIES, FOUND, JUDGED, LISTINGS, RECALLS, STORED
from memobs.health.signals.rates import Rate
from memobs.health.timeline import Count, Span
from memobs.store import Measure, Sample

# An entry that was first seen in a listing or a search was in the store already, so it is not growth.
# Nor does one that expires or moves make up for what is written.
_GROWTH = Count(Measure.ENTRIES, plus=(Count(Measure.VANISHED),), minus=(FOUND,))
_TIMED_WRITES = Count(Measure.LATENCY_BUCKET, "write")
_MATURE, _UNUSED = Count(Measure.MATURE), Count(Measure.MATURE_NEVER_RECALLED)
_EXACT, _NEAR = Count(Measure.COPIES, "exact"), Count(Measure.COPIES, "near")
_REWORDED = Count(Measure.COPIES, "reworded")
_UNNAMED = Count(Measure.COPIES_ADDED, "unnamed")
_COPIED = Rate(Count(Measure.COPIES_ADDED), STORED, "stored facts", "repeated a live entry", Sample.COPY)
_ECHOED = Rate(
    Count(Measure.ECHOES), ADDS, "added facts", "repeated what had just been injected", Sample.ECHO
)

_GROWTH_WINDOW = 3 * DAY
_MIN_TRAFFIC = 300
_MIN_SURPLUS = 0.1
"""The least unexplained growth, in entries per recall or write. A tiny rate can double by chance."""


class Growth(CheckLimits):
    factor: Factor = 1.5
    min_entries: Number = 100


class Unused(CheckLimits):
    max_share: Share = curves.NEVER_RECALLED_CEILING
    min_entries: Number = 50


class Repeats(CheckLimits):
    max_share: Share = 0.10


class Copies(Repeats):
    min_entries: Number = 20


@check(
    "The store is growing faster than the traffic",
    "Look for a weaker deduplicator, or an extraction prompt that now yields more facts for each message.",
    Growth,
    learns=True,
)
def superlinear_growth(context: CheckContext, limits: Growth) -> Verdict:
    """Fire when the store grows faster than its traffic explains.

    The expected growth over the last 3 days is the baseline's growth per recall or write, times the traffic.
    The real growth must be `factor` (1.5) times that, and exceed it by `min_entries` (100) and by one entry
    for every ten recalls or writes. It takes 10 days of history, and 300 recalls or writes in the last 3.
    """
    window = context.recent(_GROWTH_WINDOW)
    normal = context.baseline_period(window.start)
    kinds = [c for c in _traffic_counts(normal) if min(normal.of(c), window.of(c)) >= _MIN_TRAFFIC]
    if normal.length < WEEK or not kinds:
        return InsufficientData(
            f"it takes 10 days of history, and {_MIN_TRAFFIC} recalls or writes in the last 3"
        )
    grown = window.of(_GROWTH) - _added_by_others(context, normal, window)
    before = context.timeline.derived(_usual_growth, normal)
    # Use the kind of traffic that has risen most, since it explains the most growth.
    traffic = max(kinds, key=lambda count: window.of(count) / normal.of(count))
    expected = before * window.of(traffic) / normal.of(traffic)
    needed = max((limits.factor - 1) * expected, _MIN_SURPLUS * window.of(traffic), limits.min_entries)
    if grown - expected < needed / 2:
        return None
    return Problem(
        f"the store has outgrown its traffic: {grown:,.0f} more entries in the last 3 days, "
        f"where the traffic explains {expected:,.0f}",
        rates.onset(context, window, _GROWTH, traffic, before / normal.of(traffic)),
        {"growth": grown, "expected": expected},
        (Sample.STORED, ADDS),
        fires=grown - expected >= needed,
    )


def _usual_growth(normal: Span) -> float:
    """Sum the growth of the baseline, as if days on which the store shrank had been typical ones."""
    days = [day.of(_GROWTH) for day in normal.days()] or [0]
    return max(0, normal.of(_GROWTH) + sum(median(days) - day for day in days if day < 0))


def _added_by_others(context: CheckContext, normal: Span, window: Span) -> float:
    """Count the further ADDs of jobs, heavy owners and a wave of newcomers."""
    ordinary = cohorts.ordinary(context)
    adds = ordinary._replace(newcomers=not cohorts.wave(ordinary, normal, window)).of(ADDS)
    now, usually = (span.of(ADDS) - span.of(adds) for span in (window, normal))
    return max(0, now - usually * window.length / normal.length)


def _traffic_counts(normal: Span) -> list[Count]:
    """Choose the counts that can stand for traffic."""
    if normal.of(_TIMED_WRITES):
        return [RECALLS, _TIMED_WRITES]
    # Where every decision is an ADD, decisions are the growth itself and cannot explain it.
    return [RECALLS] if normal.per(ADDS, JUDGED) > 0.9 else [RECALLS, JUDGED]


@check(
    "Most entries are never used",
    "Read the example entries; store less of their kind, or archive what is never recalled.",
    Unused,
)
def never_recalled(context: CheckContext, limits: Unused) -> Verdict:
    """Fire when `max_share` (80%) of the entries over seven days old have never been injected.

    It takes `min_entries` (50) such entries, and 30 recalls in the last week.
    """
    mature, unused = context.level(_MATURE), context.level(_UNUSED)
    if mature < limits.min_entries:
        return InsufficientData(f"it takes {limits.min_entries:,} entries over seven days old")
    if context.recent(WEEK).of(RECALLS) < 30:
        return InsufficientData("it takes 30 recalls in a week")
    share = unused / mature
    if share < limits.max_share - 0.05:
        return None
    return Problem(
        f"{unused:,.0f} of the {mature:,.0f} entries over seven days old have never been injected "
        f"({share:.0%})",
        context.at - HOUR,
        {"count": unused, "total": mature, "limit": limits.max_share},
        (Sample.UNUSED, None),
        fires=share >= limits.max_share,
    )


@check(
    "The store holds the same fact many times",
    "Fix the deduplicator, then delete the copies; `memobs scan --cleanup FILE` lists them.",
    Copies,
    on_files=True,
)
def duplicates(context: CheckContext, limits: Copies) -> Verdict:
    """Fire when copies are `max_share` (10%) of the live entries, and number at least `min_entries` (20).

    Exact, near and reworded copies all count. It also fires when surely over `max_share` of the facts being
    stored repeat a live entry, while the store holds half that many, or half of `min_entries` if less.
    """
    arriving = rates.over(context, _COPIED, limits.max_share)
    exact, near, entries = context.level(_EXACT), context.level(_NEAR), context.level(ENTRIES)
    reworded = context.level(_REWORDED)
    # A migration's new ids look like copies of the old ones, until a listing shows that those are gone.
    month = context.recent(MAX_BASELINE)
    unlisted = context.since(month.latest(LISTINGS) + HOUR).of(FOUND) if month.of(LISTINGS) else 0
    copies = max(0, exact + near - unlisted) + reworded
    share = min(1, copies / (entries or 1))
    if isinstance(arriving, Problem):
        # Copies that share an id count as one entry, so their removal cannot be seen. Assume they remain.
        left = copies + context.since(arriving.since).of(_UNNAMED)
        arriving = arriving if left >= min(arriving.numbers["count"], limits.min_entries) / 2 else None
    if copies < limits.min_entries or share < limits.max_share * 2 / 3:
        return None if isinstance(arriving, InsufficientData) and entries >= limits.min_entries else arriving
    rising = arriving if isinstance(arriving, Problem) else None
    if rising and rising.fires and share < limits.max_share:
        return rising
    kinds = f"{exact:,.0f} exact and {near:,.0f} near"
    if reworded:
        kinds = f"{exact:,.0f} exact, {near:,.0f} near and about {reworded:,.0f} reworded"
    return Problem(
        f"copies have built up: {kinds} among {entries:,.0f} entries ({share:.0%})",
        rising.since if rising else context.at - HOUR,
        {"exact": exact, "near": near, "reworded": reworded, "entries": entries, "limit": limits.max_share},
        (Sample.COPY, None),
        fires=share >= limits.max_share,
    )


@check(
    "Injected memories are being stored again",
    "Extract facts from what the user said, and never from the assembled prompt.",
    Repeats,
    by_segment=(_ECHOED.part,),
)
def feedback_loop(context: CheckContext, limits: Repeats) -> Verdict:
    """Fire when surely over `max_share` (10%) of added facts repeat a memory that had just been injected."""
    return rates.over(context, _ECHOED, limits.max_share)
