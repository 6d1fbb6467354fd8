"""Checks on what searches return, and on what reaches the prompt."""

from __future__ import annotations

from memobs.core.clock import DAY
from memobs.health.check import CheckLimits, InsufficientData, Number, Problem, Share, Shift, Verdict, check
from memobs.health.context import CheckContext
from memobs.health.signals import rates
from memobs.health.signals.counts import EMPTY_RECALLS, FAILED_RECALLS, RECALLS, with_probe
from memobs.health.signals.rates import Rate
from memobs.health.timeline import Count
from memobs.store import Measure, ProbeResult, Sample, TraceFlag


def _flagged(flag: TraceFlag) -> Count:
    return Count(Measure.TRACE_FLAGS, flag)


_STALE = Rate(
    _flagged(TraceFlag.STALE), RECALLS, "traces", "a deleted, replaced or outdated memory", Sample.STALE
)
_OUTDATED = Rate(
    _flagged(TraceFlag.OUTDATED), RECALLS, "traces", "a memory that a newer one contradicts", Sample.OUTDATED
)
_DROPPED = Rate(
    _flagged(TraceFlag.NOT_INJECTED),
    _flagged(TraceFlag.OBSERVED),
    "assembled prompts with hits",
    "held none of them",
    Sample.NOT_INJECTED,
)
_PASSED_OVER = Rate(
    _flagged(TraceFlag.PASSED_OVER),
    _DROPPED.whole,
    _DROPPED.events,
    "left out an entry that is retrieved again and again, and has never been injected",
    Sample.PASSED_OVER,
)


class StaleRecalls(CheckLimits):
    max_share: Share = 0.005
    min_count: Number = 3
    max_outdated_share: Share = 0.05


class Rising(CheckLimits):
    rise: Share = 0.30
    max_share: Share = 0.80


class Dropping(Rising):
    max_passed_over_share: Share = 0.20


class RecallFailures(CheckLimits):
    rise: Share = 0.02
    max_share: Share = 0.05


@check(
    "Deleted or outdated memories are reaching prompts",
    "Check that deletes and updates reach the search index, and any cache in front of it.",
    StaleRecalls,
)
def stale_recall(context: CheckContext, limits: StaleRecalls) -> Verdict:
    """Fire when deleted, replaced or outdated entries are injected.

    In the last day, that must have happened in `min_count` (3) traces and in `max_share` (0.5%) of all
    traces. For entries that a scan finds to be contradicted by newer ones, which is an estimate, the share
    is `max_outdated_share` (5%). It also fires when the probe still finds a fact that it has deleted.
    """
    if not context.recent(DAY).of(RECALLS):
        live: Verdict = InsufficientData("nothing was recalled in the last day")
    else:
        outdated = _injected(context, _OUTDATED, limits.min_count, limits.max_outdated_share)
        advice = "Have new facts replace old ones, and delete what `memobs scan --cleanup FILE` lists."
        live = rates.first_problem(
            _injected(context, _STALE, limits.min_count, limits.max_share),
            outdated and outdated._replace(action=advice, examples=(Sample.OUTDATED, None), shift=None),
        )
    return with_probe(
        context, live, ProbeResult.UNDELETED, "the canary has deleted a fact and still found it"
    )


def _injected(context: CheckContext, rate: Rate, min_count: int, max_share: float) -> Problem | None:
    day = context.recent(DAY)
    count, recalls = day.of(rate.part), day.of(RECALLS)
    if not count or count < max_share * recalls / 2:
        return None
    return Problem(
        f"{rate.fault} has been injected in {count:,.0f} of the last {recalls:,.0f} traces",
        day.first(rate.part),
        {"count": count, "total": recalls},
        (rate.sample, rate.part),
        fires=count >= max(min_count, max_share * recalls),
        shift=Shift(rate.part, RECALLS, 0, max_share),
    )


@check(
    "Searches are finding nothing",
    "Check that the embedder and its dimensions match the index, then the filters and the score threshold.",
    Rising,
    learns=True,
    by_segment=(EMPTY_RECALLS.part,),
)
def empty_recalls(context: CheckContext, limits: Rising) -> Verdict:
    """Fire when the share of recalls that find nothing has surely risen.

    The limit is `rise` (0.3) of the way from the usual share to 100%, so 44% for a usual 20%, and at most
    `max_share` (80%). Empty recalls for an owner with no entries are left out.
    """
    return rates.over_usual(context, EMPTY_RECALLS, limits.rise, limits.max_share)


@check(
    "Searches are failing",
    "Read the error with `memobs why turn ID`; timeouts, rate limits and a store that is down are the "
    "usual causes.",
    RecallFailures,
    learns=True,
    by_segment=(FAILED_RECALLS.part,),
)
def recall_failures(context: CheckContext, limits: RecallFailures) -> Verdict:
    """Fire when the share of recalls that raise or are cancelled has surely risen.

    The limit is `rise` (0.02) of the way from the usual share to 100%, and at most `max_share` (5%).
    """
    return rates.over_usual(context, FAILED_RECALLS, limits.rise, limits.max_share)


@check(
    "Memories are retrieved and never reach the prompt",
    "Run `memobs why turn ID` on an example, then check the prompt template and the token budget.",
    Dropping,
    learns=True,
    by_segment=(_DROPPED.part, _PASSED_OVER.part),
)
def not_injected(context: CheckContext, limits: Dropping) -> Verdict:
    """Fire when the share of prompts that hold none of their hits has surely risen.

    The limit is `rise` (0.3) of the way from the usual share to 100%, and at most `max_share` (80%). It also
    fires when surely over `max_passed_over_share` (20%) of prompts leave out an entry that has been passed
    over ten times and never injected, though worse hits were, or though it came in a list with no scores.
    """
    most = limits.max_passed_over_share
    passed_over = rates.over_usual(context, _PASSED_OVER, most, most)
    return rates.first_problem(
        rates.over_usual(context, _DROPPED, limits.rise, limits.max_share), passed_over
    )
