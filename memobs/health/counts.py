"""The counts that several checks share."""

from __future__ import annotations

from memobs.clock import DAY
from memobs.health import curves
from memobs.health.check import Unsure
from memobs.health.scene import Scene
from memobs.health.timeline import Count
from memobs.store.measures import Measure

WRITES = Count(Measure.DECISIONS)
JUDGED = Count(Measure.DECISIONS, curves.is_judged)
NOOPS = Count(Measure.DECISIONS, curves.is_noop)
ADDS = Count(Measure.DECISIONS, lambda status, op, cause: status == "ok" and op == "ADD")
UNKNOWN = Count(Measure.DECISIONS, "unknown")
RECALLS = Count(Measure.TRACES, "ok")
ENTRIES = Count(Measure.ENTRIES)
FOUND = Count(Measure.ARRIVALS, "found")


def unreadable_writes(scene: Scene) -> Unsure | None:
    """Why the NOOP ratio cannot be trusted, if it cannot."""
    share = scene.last(100, WRITES, at_least=DAY).per(UNKNOWN, WRITES)
    return (
        Unsure(f"the outcome of {share:.0%} of writes is unknown") if share > curves.UNKNOWN_CEILING else None
    )
