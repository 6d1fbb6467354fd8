"""Checks on the contents of the store. Most of their counts are estimates, so they only warn."""

from __future__ import annotations

from memobs.core.clock import HOUR
from memobs.health.check import CheckLimits, InsufficientData, Number, Problem, Share, Verdict, check
from memobs.health.context import WEEK, CheckContext
from memobs.health.signals import rates
from memobs.health.signals.counts import ENTRIES, RECALLS
from memobs.health.signals.rates import Rate
from memobs.health.timeline import Count
from memobs.store import Measure, Sample, TraceFlag

_OUTDATED, _JUNK = Count(Measure.OUTDATED), Count(Measure.JUNK)
_UNREACHABLE = Count(Measure.UNREACHABLE)
_SCANS, _SCANS_BY_MEANING = Count(Measure.SCANS), Count(Measure.SCANS, "meaning")
_OUTDATED_IN_PROMPTS = Rate(
    Count(Measure.TRACE_FLAGS, TraceFlag.OUTDATED),
    RECALLS,
    "traces",
    "injected an entry that a newer one contradicts",
    Sample.OUTDATED,
)
_JUNK_IN_PROMPTS = Rate(
    Count(Measure.TRACE_FLAGS, TraceFlag.JUNK),
    RECALLS,
    "traces",
    "injected an entry with no fact",
    Sample.JUNK,
)


class ContradictionLimits(CheckLimits):
    max_share: Share = 0.02
    min_entries: Number = 5
    max_injected_share: Share = 0.10


class JunkLimits(ContradictionLimits):
    max_share: Share = 0.05
    min_entries: Number = 10


@check(
    "The store keeps old facts beside their replacements",
    "Have new facts update or replace old ones, then delete those that `memobs scan --cleanup FILE` lists.",
    ContradictionLimits,
    on_files=True,
)
def contradictions(context: CheckContext, limits: ContradictionLimits) -> Verdict:
    """Fire when newer entries contradict `max_share` (2%) of the live ones, and at least `min_entries` (5).

    It also fires when surely over `max_injected_share` (10%) of traces inject such an entry.
    """
    if not context.level(_OUTDATED) and not context.recent(WEEK).of(_SCANS_BY_MEANING):
        return InsufficientData("it takes a scan with a judge in the last week; see `memobs scan`")
    return _too_much(context, limits, _OUTDATED, "are contradicted by a newer one", _OUTDATED_IN_PROMPTS)


@check(
    "The store holds entries with no fact in them",
    "Keep prompts, refusals and tool output out of extraction, then delete what `memobs scan --cleanup "
    "FILE` lists.",
    JunkLimits,
    on_files=True,
)
def junk(context: CheckContext, limits: JunkLimits) -> Verdict:
    """Fire when `max_share` (5%) of the live entries are junk, and at least `min_entries` (10).

    It also fires when surely over `max_injected_share` (10%) of traces inject junk.
    """
    if not context.level(_JUNK) and not context.recent(WEEK).of(_SCANS):
        return InsufficientData("it takes a scan in the last week, by `memobs scan` or `memobs serve`")
    return _too_much(context, limits, _JUNK, "hold no fact", _JUNK_IN_PROMPTS)


def _too_much(
    context: CheckContext, limits: ContradictionLimits, level: Count, fault: str, injected: Rate
) -> Verdict:
    count, entries = context.level(level), context.level(ENTRIES)
    if not count:
        return None  # They have been deleted, whatever the latest prompts held.
    share = min(1, count / (entries or 1))
    fires = share >= limits.max_share and count >= limits.min_entries
    in_prompts = None if fires else rates.over(context, injected, limits.max_injected_share)
    if isinstance(in_prompts, Problem):
        return in_prompts._replace(examples=(injected.sample, None))
    if share < limits.max_share * 2 / 3 or count < limits.min_entries * 2 / 3:
        return None
    return Problem(
        f"about {min(count, entries):,.0f} of the {entries:,.0f} entries {fault} ({share:.0%})",
        context.at - HOUR,
        {"count": count, "total": entries, "limit": limits.max_share},
        (injected.sample, None),
        fires=fires,
    )


class UnreachableLimits(CheckLimits):
    min_entries: Number = 1


@check(
    "The agent does not load some of its memory",
    "Run `memobs scan FOLDER` to see which entries, and why. Then shorten the file, or complete its index.",
    UnreachableLimits,
    optional=True,
    on_files=True,
)
def unreachable(context: CheckContext, limits: UnreachableLimits) -> Verdict:
    """Fire when `min_entries` (1) entries of a watched folder are past the load limit, or in no index."""
    if (count := context.level(_UNREACHABLE)) < limits.min_entries:
        return None
    entries = context.level(ENTRIES)
    return Problem(
        f"{count:,.0f} of the {entries:,.0f} entries have been past the load limit, or in no index",
        context.at - HOUR,
        {"count": count, "total": entries},
    )
