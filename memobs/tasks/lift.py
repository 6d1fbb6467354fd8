"""What memory buys: the same questions, answered with it and without it."""

from __future__ import annotations

from collections.abc import Iterable
from math import sqrt
from statistics import fmean
from typing import NamedTuple

from memobs.health.intervals import Z
from memobs.store import TaskResult


class Lift(NamedTuple):
    """Success with memory less success without, over the questions that were judged both ways."""

    value: float
    low: float
    high: float
    n: int
    with_memory: float
    without_memory: float
    extra_tokens: float

    def __str__(self) -> str:
        points = (
            f"{self.value * 100:+.0f} points (95% interval {self.low * 100:+.0f} to {self.high * 100:+.0f})"
        )
        chance = " That could be chance." if self.low <= 0 <= self.high else ""
        return (
            f"Success is {self.with_memory:.0%} with memory and {self.without_memory:.0%} without: {points} "
            f"over {self.n:,} questions, for {self.extra_tokens:,.0f} more tokens each.{chance}"
        )


def lift_of(with_memory: Iterable[TaskResult], without: Iterable[TaskResult]) -> Lift | None:
    """The interval is Agresti and Min's for paired shares, which holds for small samples too."""
    bare = {result.question_id: result for result in without if result.passed is not None}
    pairs = [(r, bare[r.question_id]) for r in with_memory if r.passed is not None and r.question_id in bare]
    if not pairs:
        return None
    gained, lost = (sum(bool(a.passed) - bool(b.passed) == sign for a, b in pairs) for sign in (1, -1))
    n, value = len(pairs) + 2, (gained - lost) / len(pairs)
    centre, margin = (gained - lost) / n, Z * sqrt(gained + lost + 1 - (gained - lost) ** 2 / n) / n
    return Lift(
        *(value, max(-1.0, min(value, centre - margin)), min(1.0, max(value, centre + margin)), len(pairs)),
        *(fmean(bool(a.passed) for a, _ in pairs), fmean(bool(b.passed) for _, b in pairs)),
        fmean((a.tokens or 0) - (b.tokens or 0) for a, b in pairs),
    )
