"""The geometry of a plot: its scales, ticks and shapes. ``templates/plot.html`` writes them as SVG.

An x position is a percentage, so a plot fills any width without stretching its text. A y position is in
pixels from the top.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from math import ceil, floor, log10
from typing import NamedTuple

from memobs.core import clock
from memobs.core.clock import DAY, HOUR, MINUTE
from memobs.store import Deploy

_VALUE_STEPS = {5: 1, 8: 2, 10: 2.5, 20: 5, 40: 10}
"""The step between ticks for a peak of up to 5, 8 and so on, times any power of ten."""
_MAX_TIME_TICKS = 5
_TIME_STEPS = (
    15 * MINUTE,
    *(n * HOUR for n in (1, 2, 3, 6, 12)),
    *(n * DAY for n in (1, 2, 3, 7, 14, 28, 56, 91)),
)
_A_MONDAY = 4 * DAY
"""Time ticks are counted from here, so that weekly ones fall on Mondays."""


class Curve(NamedTuple):
    name: str
    style: str
    """A class of the stylesheet, which gives the colour."""
    points: Sequence[tuple[int, float | None]]
    """Times and values. A value of None is a gap."""

    def segments(self) -> list[list[tuple[int, float | None]]]:
        """Split the points at the gaps."""
        return [list(run) for gap, run in groupby(self.points, lambda point: point[1] is None) if not gap]


class Limit(NamedTuple):
    """A dashed, labelled line across a plot."""

    name: str
    value: float


class Hover(NamedTuple):
    """The text shown while the pointer is between two times."""

    start: int
    end: int
    text: str


class TimeAxis(NamedTuple):
    """The time range that the plots of one system share, and what is marked on it."""

    start: int
    end: int
    deploys: Sequence[Deploy]
    incidents: Sequence[tuple[int, int]]
    """The start and end of each time that is shaded because of a finding."""

    def x(self, at: int) -> float:
        return round(100 * _clamped((at - self.start) / (self.end - self.start)), 2)

    def ticks(self) -> Iterator[tuple[int, str]]:
        """Give round times, with their labels."""
        length = self.end - self.start
        step = next((n for n in _TIME_STEPS if length <= _MAX_TIME_TICKS * n), length // _MAX_TIME_TICKS)
        for at in range(self.start + (_A_MONDAY - self.start) % step, self.end, step):
            moment = clock.to_datetime(at)
            fine = f"{moment:%H:%M}" if at % DAY else f"{moment:%b} {moment.day}"
            yield at, f"{moment:%b %Y}" if step > _TIME_STEPS[-1] else fine


@dataclass(frozen=True)
class Plot:
    label: Callable[[float], str]
    """Formats a value for the y axis."""
    hovers: Sequence[Hover]
    lines: Sequence[Curve] = ()
    stack: Sequence[Curve] = ()
    """Stacked areas from the bottom up, all with the same times."""
    limits: Sequence[Limit] = ()
    shares: bool = False
    """Whether the y axis runs from 0 to 100%."""
    height: int = 140

    @property
    def peak(self) -> float | None:
        """The highest value, or None if there is nothing to draw."""
        columns = zip(*([value for _, value in curve.points] for curve in self.stack), strict=True)
        values = [sum(filter(None, column)) for column in columns if column.count(None) < len(column)]
        values += [value for curve in self.lines for _, value in curve.points if value is not None]
        return max(values, default=None)

    @cached_property
    def ticks(self) -> list[float]:
        """Round values from 0 up to the top of the y axis."""
        return [0, 0.5, 1] if self.shares else round_ticks(self.peak or 0)

    def y(self, value: float) -> float:
        return round(self.height * (1 - _clamped(value / self.ticks[-1])), 1)

    def areas(self) -> Iterator[tuple[str, list[tuple[int, float]]]]:
        """Give the style and the outline of each stacked area."""
        bottom = [(at, 0.0) for at, _ in self.stack[0].points] if self.stack else []
        for curve in self.stack:
            top = [(at, base + (n or 0)) for (at, base), (_, n) in zip(bottom, curve.points, strict=True)]
            yield curve.style, top + bottom[::-1]
            bottom = top


def round_ticks(peak: float) -> list[float]:
    peak = max(4, peak)
    unit = 10 ** floor(log10(peak / 4))
    step = next(step * unit for highest, step in _VALUE_STEPS.items() if peak <= highest * unit)
    return [n * step for n in range(ceil(peak / step) + 1)]


def _clamped(share: float) -> float:
    return min(1.0, max(0.0, share))
