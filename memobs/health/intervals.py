"""Means with their denominators and 95% confidence intervals."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, fsum, sqrt
from statistics import fmean, stdev
from typing import NamedTuple

Z = 1.959963984540054


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    n: int


def wilson(share: float, n: float, z: float = Z) -> tuple[float, float]:
    """Wilson's interval for a *share* of *n*, at *z* standard errors."""
    margin = z * sqrt(n * share * (1 - share) + z**2 / 4)
    low, high = ((n * share + z**2 / 2 + side) / (n + z**2) for side in (-margin, margin))
    # Rounding must not leave a share of 0 or 1 outside its own interval.
    return max(0.0, min(low, share)), min(1.0, max(high, share))


def share_of(values: Sequence[float]) -> Estimate | None:
    """The mean of scores between 0 and 1. When each is 0 or 1, the interval is Wilson's.

    Scores in between vary less than 0s and 1s do, so Wilson's formula is given a larger effective sample.
    A 0 and a 1 are added to their variance, since a small sample often misses the rare extremes.
    """
    if not values:
        return None
    n, mean = len(values), fmean(values)
    widest = mean * (1 - mean)
    variance = min(widest, fsum((value - mean) ** 2 for value in (*values, 0, 1)) / (n + 2))
    return Estimate(mean, *wilson(mean, n * widest / variance if variance else n), n)


def mean_of(values: Sequence[float]) -> Estimate | None:
    """The mean of amounts such as tokens or seconds, with the normal interval."""
    if not values:
        return None
    mean = fmean(values)
    margin = Z * stdev(values) / sqrt(len(values)) if len(values) > 1 else 0.0
    return Estimate(mean, max(0.0, mean - margin), mean + margin, len(values))


def percentile(values: Sequence[float], share: float) -> float | None:
    """The percentile by nearest rank, which is always one of the values."""
    return sorted(values)[max(0, ceil(share * len(values)) - 1)] if values else None
