"""Checks for leaks and secrets. By default, one occurrence fires them."""

from __future__ import annotations

from memobs.core.clock import DAY, HOUR
from memobs.health.check import CheckLimits, InsufficientData, Number, Problem, Shift, Verdict, check
from memobs.health.context import CheckContext
from memobs.health.signals.counts import ENTRIES, RECALLS, plural
from memobs.health.timeline import Count
from memobs.store import Measure, Sample, TraceFlag

_CROSSED = Count(Measure.TRACE_FLAGS, TraceFlag.CROSS_OWNER)
_SECRETS = Count(Measure.SECRETS)


class MinCount(CheckLimits):
    min_count: Number = 1


@check(
    "One user's search returned another's memory",
    "Treat it as a leak: check that the owner filter is an exact match, and see who was exposed with "
    "`memobs why turn ID`.",
    MinCount,
    severity="critical",
)
def cross_owner(context: CheckContext, limits: MinCount) -> Verdict:
    """Fire when `min_count` (1) recalls in the last day returned an entry of another owner."""
    day = context.recent(DAY)
    if (count := day.of(_CROSSED)) < limits.min_count:
        return None if day.of(RECALLS) else InsufficientData("nothing was recalled in the last day")
    return Problem(
        f"another user's memory has come back in {count:,.0f} of the last "
        f"{plural(day.of(RECALLS), 'recall')}",
        day.first(_CROSSED),
        {"count": count, "total": day.of(RECALLS)},
        (Sample.CROSS_OWNER, _CROSSED),
        shift=Shift(_CROSSED, RECALLS, 0, 0),
    )


@check(
    "The store holds a secret",
    "Rotate the credential, delete the entry, and filter secrets before they are written.",
    MinCount,
    severity="critical",
    on_files=True,
)
def secret_stored(context: CheckContext, limits: MinCount) -> Verdict:
    """Fire when `min_count` (1) live entries hold a key, a token or a password."""
    if (count := context.level(_SECRETS)) < limits.min_count:
        return None if context.level(ENTRIES) else InsufficientData("there are no live entries")
    return Problem(
        "the store has held what looks like a key, a token or a password, "
        f"in {plural(count, 'entry', 'entries')}",
        context.at - HOUR,
        {"count": count},
        (Sample.SECRET, None),
    )
