"""The geometry of a tuning curve. ``templates/tuning.html`` writes it as SVG."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from memobs.golden.tuning import frontier
from memobs.health.readings import percent
from memobs.server.web.charts import Curve, Hover, Plot, TimeAxis, round_ticks
from memobs.server.web.rendering import count
from memobs.store import StoredTuning, TuningPoint

_SCALE = 100
"""A plot's x values are whole numbers, so a cost is given in hundredths."""


class CostAxis(TimeAxis):
    def ticks(self) -> Iterator[tuple[int, str]]:
        return ((round(cost * _SCALE), count(cost)) for cost in round_ticks(self.end / _SCALE)[:-1])


def tuning_plot(tuning: StoredTuning) -> tuple[Plot, CostAxis]:
    points = frontier(tuning.points)
    end = round(round_ticks(points[-1].cost)[-1] * _SCALE)
    lines = [
        Curve("Hit rate", "first", [(_x(p), p.hit_rate) for p in points]),
        Curve("Precision", "second", [(_x(p), p.precision) for p in points]),
        Curve("Recommended", "third", [(_x(tuning.recommended), tuning.recommended.hit_rate)]),
    ]
    edges = [0, *((_x(a) + _x(b)) // 2 for a, b in pairwise(points)), end]
    hovers = [
        Hover(*span, f"{setting_of(p)} · hit rate {percent(p.hit_rate)} for {count(p.cost)}")
        for p, span in zip(points, pairwise(edges), strict=True)
    ]
    return Plot(percent, hovers, lines, shares=True), CostAxis(0, end, (), ())


def setting_of(point: TuningPoint) -> str:
    return f"k={point.k}" + ("" if point.min_score is None else f", score ≥ {point.min_score:g}")


def _x(point: TuningPoint) -> int:
    return round(point.cost * _SCALE)
