"""The counts and helpers that several checks share."""

from __future__ import annotations

from memobs.clock import DAY
from memobs.health import curves
from memobs.health.check import InsufficientData, Problem, Verdict
from memobs.health.context import CheckContext
from memobs.health.timeline import Count
from memobs.store import CanaryResult, Measure, TraceFlag

DECISIONS = Count(Measure.DECISIONS)
JUDGED = Count(Measure.DECISIONS, curves.is_judged)
NOOPS = Count(Measure.DECISIONS, curves.is_noop)
ADDS = Count(Measure.DECISIONS, lambda status, op, cause: status == "ok" and op == "ADD")
UNKNOWN = Count(Measure.DECISIONS, "unknown")
RECALLS = Count(Measure.TRACES, "ok")
ENTRIES = Count(Measure.ENTRIES)
LISTINGS = Count(Measure.INVENTORIES, "complete")
FOUND = Count(Measure.ARRIVALS, "found")
STORED = Count(Measure.DECISIONS, lambda status, op, cause: status == "ok" and op in ("ADD", "UPDATE"))
EMPTY_WITH_ENTRIES = Count(Measure.TRACE_FLAGS, TraceFlag.EMPTY_WITH_ENTRIES)
VANISHED_UNSEEN = Count(Measure.VANISHED, "lost")
VANISHED_HELD = Count(Measure.VANISHED, "held")

_PROBES = Count(Measure.CANARY)
_OUTCOMES = {outcome: Count(Measure.CANARY, outcome) for outcome in CanaryResult}


def with_canary(context: CheckContext, verdict: Verdict, outcome: CanaryResult, what: str) -> Verdict:
    """Combine *verdict* with the canary's latest result.

    If the canary had this *outcome* in the last hour in which it ran, within a day, the result is a
    `Problem`. Otherwise *verdict* stands, except that any canary run counts as enough data.
    """
    runs, count = context.last(1, _PROBES, at_most=DAY), _OUTCOMES[outcome]
    if not runs.of(count):
        return None if isinstance(verdict, InsufficientData) and runs.of(_PROBES) else verdict
    since = runs.first(count) if context.problem_since is None else context.problem_since
    failures = context.since(since).of(count)
    return Problem(f"{what}, in {plural(failures, 'run')}", since, {"canary_failures": failures})


def plural(count: float, noun: str, nouns: str = "") -> str:
    return f"{count:,.0f} {noun if count == 1 else nouns or noun + 's'}"


def unreadable_writes(context: CheckContext) -> InsufficientData | None:
    """Refuse to judge the NOOP ratio if over 10% of recent writes have an unknown outcome."""
    share = context.last(100, DECISIONS, at_least=DAY).per(UNKNOWN, DECISIONS)
    if share > curves.UNKNOWN_CEILING:
        return InsufficientData(f"the outcome of {share:.0%} of writes is unknown")
    return None
