"""What is normal for a share, and how far it strays when nothing is wrong."""

from __future__ import annotations

from itertools import accumulate, pairwise
from math import sqrt
from statistics import fmean
from typing import NamedTuple

from memobs.clock import DAY
from memobs.health.timeline import Count, Span, Timeline

MIN_CLUSTERING = 2.0
"""Decisions come in conversations, so a share has at least this many times a coin's variance."""


class RateBaseline(NamedTuple):
    value: float
    decisions: float
    clustering: float
    """Its variance over that of independent decisions, measured without knowing the conversations."""
    wander: float
    """The variance from day to day that the number of decisions does not explain."""

    def error(self, decisions: float, duration: int, near: float) -> float:
        """The standard error of a window's distance from the baseline, for a share that is *near* a value."""
        spread = max(_spread(self.value), _spread(near))
        sampling = self.clustering * spread * (1 / decisions + 1 / self.decisions)
        return sqrt(sampling + self.wander * min(1, DAY / duration))


def baseline_of(part: Count, whole: Count, normal: Span) -> RateBaseline:
    value, timeline = normal.per(part, whole), normal.timeline
    squares, weights = timeline.derived(_hourly_jumps, part, whole, timeline)
    spread = _spread(value)
    measured = normal.total(squares) / (normal.total(weights) * spread or 1)
    clustering = max(MIN_CLUSTERING, measured)
    days = [(day.per(part, whole), n) for day in normal.days() if (n := day.of(whole))]
    # Half as much again is put down to chance, or a quiet system's noise would be counted twice.
    excess = [(daily - value) ** 2 - 1.5 * clustering * spread / n for daily, n in days]
    wander = fmean(excess, [n for _, n in days]) if days else 0
    return RateBaseline(value, normal.of(whole), clustering, max(0, wander))


def _hourly_jumps(part: Count, whole: Count, timeline: Timeline) -> tuple[list[float], list[float]]:
    """Running sums of the weighted, squared change from each active hour to the next, and of the weights.

    Neighbouring hours share their place in every cycle, so what differs between them is chance.
    """
    parts, wholes = timeline.flow(part), timeline.flow(whole)
    squares, weights = [0.0] * len(wholes), [0.0] * len(wholes)
    for a, b in pairwise(hour for hour, n in enumerate(wholes) if n > 0):
        weights[b] = 1 / (1 / wholes[a] + 1 / wholes[b])
        squares[b] = (weights[b] * (parts[b] / wholes[b] - parts[a] / wholes[a])) ** 2
    return list(accumulate(squares, initial=0.0)), list(accumulate(weights, initial=0.0))


def _spread(share: float) -> float:
    return share * (1 - share)
