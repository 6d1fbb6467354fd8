"""The counts and helpers that several checks share."""

from __future__ import annotations

from memobs.core.clock import DAY
from memobs.health import curves
from memobs.health.check import InsufficientData, Problem, Verdict
from memobs.health.context import CheckContext
from memobs.health.signals.rates import Rate
from memobs.health.timeline import Count
from memobs.store import Measure, ProbeResult, Sample, TraceFlag

DECISIONS = Count(Measure.DECISIONS)
JUDGED = Count(Measure.DECISIONS, curves.is_judged)
NOOPS = Count(Measure.DECISIONS, curves.is_noop)
ADDS = Count(Measure.DECISIONS, lambda status, op, cause: status == "ok" and op == "ADD")
UPDATES = Count(Measure.DECISIONS, lambda status, op, cause: status == "ok" and op == "UPDATE")
UNKNOWN = Count(Measure.DECISIONS, "unknown")
RECALLS = Count(Measure.TRACES, "ok")
ENTRIES = Count(Measure.ENTRIES)
LISTINGS = Count(Measure.INVENTORIES, "complete")
FOUND = Count(Measure.ARRIVALS, "found")
STORED = Count(Measure.DECISIONS, lambda status, op, cause: status == "ok" and op in ("ADD", "UPDATE"))
EMPTY_WITH_ENTRIES = Count(Measure.TRACE_FLAGS, TraceFlag.EMPTY_WITH_ENTRIES)
PENDING = Count(Measure.DECISIONS, "pending")
FAILED_WRITES = Rate(
    Count(
        Measure.DECISIONS,
        lambda status, op, cause: cause == "unparsable" or (status == "error" and cause != "lost"),
    ),
    DECISIONS,
    "writes",
    "failed",
    Sample.FAILED,
)
# An owner with no entries has nothing to find, so those empty recalls are in neither count.
EMPTY_RECALLS = Rate(
    EMPTY_WITH_ENTRIES,
    Count(Measure.TRACES, "ok", (EMPTY_WITH_ENTRIES,), (Count(Measure.TRACE_FLAGS, TraceFlag.EMPTY),)),
    "recalls",
    "found nothing for an owner who has entries",
    Sample.EMPTY,
)
FAILED_RECALLS = Rate(
    Count(Measure.TRACES, lambda status: status in ("error", "cancelled")),
    Count(Measure.TRACES, lambda status: status in ("ok", "error", "cancelled")),
    "recalls",
    "failed or timed out",
    Sample.FAILED_RECALL,
)
FAILED_TURNS = Rate(
    Count(Measure.OUTCOMES, "failure"),
    Count(Measure.OUTCOMES, lambda outcome: outcome != "unknown"),
    "turns with an outcome",
    "failed",
    Sample.FAILED_TURN,
)
SUCCESSES = Count(Measure.OUTCOMES, "success")
TOKENS, COUNTED_TRACES = Count(Measure.TOKENS), Count(Measure.TOKEN_BUCKET)

_PROBES = Count(Measure.PROBES)
_OUTCOMES = {outcome: Count(Measure.PROBES, outcome) for outcome in ProbeResult}


def with_probe(context: CheckContext, verdict: Verdict, outcome: ProbeResult, what: str) -> Verdict:
    """Combine *verdict* with the probe's latest result.

    If the probe had this *outcome* in the last hour in which it ran, within a day, the result is a
    `Problem`. Otherwise *verdict* stands, except that any run of it counts as enough data.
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
    if not context.timeline.running(UNKNOWN)[-1]:
        return None
    share = context.last(100, DECISIONS, at_least=DAY).per(UNKNOWN, DECISIONS)
    if share > curves.UNKNOWN_CEILING:
        return InsufficientData(f"the outcome of {share:.0%} of writes is unknown")
    return None
