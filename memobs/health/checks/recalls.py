"""Checks on what searches return, and on what reaches the prompt."""

from __future__ import annotations

from memobs.clock import DAY
from memobs.health import rates
from memobs.health.check import CheckLimits, InsufficientData, Number, Problem, Share, Verdict, check
from memobs.health.context import CheckContext
from memobs.health.counts import EMPTY_WITH_ENTRIES, RECALLS, with_canary
from memobs.health.rates import Rate
from memobs.health.timeline import Count
from memobs.store import CanaryResult, Measure, Sample, TraceFlag


def _flagged(flag: TraceFlag) -> Count:
    return Count(Measure.TRACE_FLAGS, flag)


_STALE, _OUTDATED = _flagged(TraceFlag.STALE), _flagged(TraceFlag.OUTDATED)
# An owner with no entries has nothing to find, so those empty recalls are in neither count.
_EMPTY = Rate(
    Count(Measure.TRACES, "error", plus=(EMPTY_WITH_ENTRIES,)),
    Count(
        Measure.TRACES,
        lambda status: status in ("ok", "error"),
        (EMPTY_WITH_ENTRIES,),
        (_flagged(TraceFlag.EMPTY),),
    ),
    "recalls",
    "failed, or found nothing for an owner who has entries",
    Sample.EMPTY,
)
_FLAT = Rate(
    _flagged(TraceFlag.FLAT_SCORES),
    _flagged(TraceFlag.SCORED),
    "recalls with three scored hits",
    "gave every hit the same score",
    Sample.FLAT,
)
_DROPPED = Rate(
    _flagged(TraceFlag.NOT_INJECTED),
    _flagged(TraceFlag.OBSERVED),
    "assembled prompts with hits",
    "held none of them",
    Sample.NOT_INJECTED,
)


class StaleRecalls(CheckLimits):
    max_share: Share = 0.005
    min_count: Number = 3
    max_outdated_share: Share = 0.05


class Rising(CheckLimits):
    rise: Share = 0.30
    max_share: Share = 0.80


class Flat(CheckLimits):
    max_share: Share = 0.80


@check(
    "Deleted or outdated memories are reaching prompts",
    "Check that deletes and updates reach the search index, and any cache in front of it.",
    StaleRecalls,
)
def stale_recall(context: CheckContext, limits: StaleRecalls) -> Verdict:
    """Fire when deleted, replaced or outdated entries are injected.

    In the last day, that must have happened in `min_count` (3) traces and in `max_share` (0.5%) of all
    traces. For entries that a scan finds to be contradicted by newer ones, which is an estimate, the share
    is `max_outdated_share` (5%). It also fires when the canary still finds a fact that it has deleted.
    """
    verdicts = (_stale_traces(context, limits), _outdated_traces(context, limits))
    problems = [verdict for verdict in verdicts if isinstance(verdict, Problem)]
    live = max(problems, key=lambda problem: problem.fires, default=verdicts[0])
    return with_canary(
        context, live, CanaryResult.UNDELETED, "the canary has deleted a fact and still found it"
    )


def _stale_traces(context: CheckContext, limits: StaleRecalls) -> Verdict:
    day = context.recent(DAY)
    stale, recalls = day.of(_STALE), day.of(RECALLS)
    if not recalls:
        return InsufficientData("nothing was recalled in the last day")
    if not stale or stale < limits.max_share * recalls / 2:
        return None
    return Problem(
        f"a deleted, replaced or outdated memory has been injected in {stale:,.0f} of the last "
        f"{recalls:,.0f} traces",
        day.first(_STALE),
        {"count": stale, "total": recalls},
        (Sample.STALE, _STALE),
        fires=stale >= max(limits.min_count, limits.max_share * recalls),
    )


def _outdated_traces(context: CheckContext, limits: StaleRecalls) -> Problem | None:
    day = context.recent(DAY)
    outdated, recalls = day.of(_OUTDATED), day.of(RECALLS)
    if not outdated or outdated < limits.max_outdated_share * recalls / 2:
        return None
    return Problem(
        f"a memory that a newer one contradicts has been injected in {outdated:,.0f} of the last "
        f"{recalls:,.0f} traces",
        day.first(_OUTDATED),
        {"count": outdated, "total": recalls},
        (Sample.OUTDATED, None),
        fires=outdated >= max(limits.min_count, limits.max_outdated_share * recalls),
        action="Have new facts replace old ones, and delete what `memobs scan --cleanup FILE` lists.",
    )


@check(
    "Searches are finding nothing",
    "Check that the embedder and its dimensions match the index, then the filters and the score threshold.",
    Rising,
    learns=True,
)
def empty_recalls(context: CheckContext, limits: Rising) -> Verdict:
    """Fire when the share of recalls that fail or find nothing has surely risen.

    The limit is `rise` (0.3) of the way from the usual share to 100%, so 44% for a usual 20%. Until there is
    a baseline it is `max_share` (80%). Empty recalls for an owner with no entries are left out.
    """
    return rates.over_usual(context, _EMPTY, limits.rise, limits.max_share)


@check(
    "Every hit has the same score",
    "Check the store's distance metric and how it is turned into a score; "
    "the ranking means nothing until then.",
    Flat,
)
def flat_scores(context: CheckContext, limits: Flat) -> Verdict:
    """Fire when surely over `max_share` (80%) of recalls give three or more different texts one score."""
    return rates.over(context, _FLAT, limits.max_share)


@check(
    "Memories are retrieved and never reach the prompt",
    "Run `memobs why turn ID` on an example, then check the prompt template and the token budget.",
    Rising,
    learns=True,
)
def not_injected(context: CheckContext, limits: Rising) -> Verdict:
    """Fire when the share of prompts that hold none of their hits has surely risen.

    The limit is `rise` (0.3) of the way from the usual share to 100%, so 44% for a usual 20%. Until there is
    a baseline it is `max_share` (80%).
    """
    return rates.over_usual(context, _DROPPED, limits.rise, limits.max_share)
