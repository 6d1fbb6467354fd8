"""A check on what memory is for: that turns do their job."""

from __future__ import annotations

from memobs.health.check import CheckLimits, Problem, Share, Verdict, check
from memobs.health.context import CheckContext
from memobs.health.signals import rates
from memobs.health.signals.counts import FAILED_TURNS


class OutcomeLimits(CheckLimits):
    drop: Share = 0.10
    min_success: Share = 0.20


@check(
    "Fewer turns succeed",
    "List the failures with `memobs turns --outcome failure`, and run `memobs why turn ID` on a few to see "
    "whether memory was at fault.",
    OutcomeLimits,
    learns=True,
    by_segment=(FAILED_TURNS.part,),
)
def outcome_drop(context: CheckContext, limits: OutcomeLimits) -> Verdict:
    """Fire when task success has surely lost `drop` (10%) of its usual value.

    Until it is accepted, it also fires when success is surely under `min_success` (20%).
    """
    verdict = rates.over_usual(context, FAILED_TURNS, limits.drop, 1 - limits.min_success)
    if not isinstance(verdict, Problem):
        return verdict
    failed, turns, usual = (verdict.numbers[name] for name in ("count", "total", "baseline"))
    change = "has been" if usual is None else f"has fallen from {1 - usual:.0%} to"
    return verdict._replace(
        what=f"task success {change} {1 - failed / (turns or 1):.0%}, over the last {turns:,.0f} turns"
    )
