"""The baseline of a share: its normal value, and how much it varies when nothing is wrong."""

from __future__ import annotations

from itertools import accumulate, pairwise
from math import log, sqrt
from statistics import fmean
from typing import NamedTuple

from memobs.core.clock import DAY
from memobs.health.timeline import Count, Span, Timeline

MIN_CLUSTERING = 2.0
"""Decisions come in conversations, so a share has at least this many times the binomial variance."""


class RateBaseline(NamedTuple):
    value: float
    decisions: float
    clustering: float
    """Its variance divided by the binomial variance. It is measured from hourly counts alone."""
    daily_variance: float
    """The variance from day to day that the number of decisions does not explain."""

    def error(self, decisions: float, duration: int, variance: float) -> float:
        """Give the standard error of a window's gap from the baseline. *variance* is of one decision."""
        sampling = self.clustering * variance * (1 / decisions + 1 / self.decisions)
        return sqrt(sampling + self.daily_variance * min(1, DAY / duration))

    def widest_variance(self, share: float) -> float:
        return max(_binomial_variance(self.value), _binomial_variance(share))

    def likelihood_variance(self, share: float) -> float:
        """Give the variance with which a gap in standard errors equals the likelihood ratio test's.

        It is smaller than the widest for a share near 0 or 1, so a total failure is sure after fewer events.
        """
        usual = min(0.99, max(0.01, self.value))
        divergence = sum(p * log(p / q) for p, q in ((share, usual), (1 - share, 1 - usual)) if p > 0)
        return (share - usual) ** 2 / (2 * divergence) if divergence > 1e-9 else _binomial_variance(usual)


def baseline_of(part: Count, whole: Count, normal: Span) -> RateBaseline:
    value, timeline = normal.per(part, whole), normal.timeline
    squares, weights = timeline.derived(_hourly_jumps, part, whole, timeline)
    variance = _binomial_variance(value)
    measured = normal.total(squares) / (normal.total(weights) * variance or 1)
    clustering = max(MIN_CLUSTERING, measured)
    days = [(day.per(part, whole), n) for day in normal.days() if (n := day.of(whole))]
    # Subtract 1.5 times the sampling variance. With less, a quiet system's noise would be counted twice.
    excess = [(daily - value) ** 2 - 1.5 * clustering * variance / n for daily, n in days]
    daily_variance = fmean(excess, [n for _, n in days]) if days else 0
    return RateBaseline(value, normal.of(whole), clustering, max(0, daily_variance))


def _hourly_jumps(part: Count, whole: Count, timeline: Timeline) -> tuple[list[float], list[float]]:
    """Give running sums of the weighted, squared change between active hours, and of the weights.

    Neighbouring hours are at nearly the same point of the daily and weekly cycle, so the change between them
    measures random noise.
    """
    parts, wholes = timeline.flow(part), timeline.flow(whole)
    squares, weights = [0.0] * len(wholes), [0.0] * len(wholes)
    for a, b in pairwise(hour for hour, n in enumerate(wholes) if n > 0):
        weights[b] = 1 / (1 / wholes[a] + 1 / wholes[b])
        squares[b] = (weights[b] * (parts[b] / wholes[b] - parts[a] / wholes[a])) ** 2
    return list(accumulate(squares, initial=0.0)), list(accumulate(weights, initial=0.0))


def _binomial_variance(share: float) -> float:
    return share * (1 - share)
