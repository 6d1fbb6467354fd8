"""Drawing a plot as SVG, with leather's scales, axes and shapes.

Positions across are percentages, so a plot fills any width without stretching its text. Colours are
the stylesheet's, and so is the hover label.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import leather  # type: ignore[import-untyped]
from markupsafe import Markup

from memobs import clock
from memobs.clock import DAY, HOUR, MINUTE
from memobs.store import Deploy
from memobs.text.display import printable
from memobs.text.times import minute

_WIDTH, _HEIGHT = 1000, 140
_MAX_TICKS = 5
_TICKS = (
    15 * MINUTE,
    *(n * HOUR for n in (1, 2, 3, 6, 12)),
    *(n * DAY for n in (1, 2, 3, 7, 14, 28, 56, 91)),
)
_A_MONDAY = 4 * DAY


class Curve(NamedTuple):
    name: str
    style: str
    points: Sequence[tuple[int, float | None]]
    """A value of None is a gap."""


class Limit(NamedTuple):
    name: str
    value: float


class Hover(NamedTuple):
    start: int
    end: int
    text: str


class Frame(NamedTuple):
    """What all the plots of one page share."""

    start: int
    end: int
    deploys: Sequence[Deploy]
    troubles: Sequence[tuple[int, int]]
    """The spans of findings."""


@dataclass(frozen=True)
class Plot:
    label: Callable[[float], str]
    hovers: Sequence[Hover]
    lines: Sequence[Curve] = ()
    stack: Sequence[Curve] = ()
    """From the bottom up, all with the same times."""
    limits: Sequence[Limit] = ()
    shares: bool = False

    @property
    def peak(self) -> float | None:
        columns = zip(*([value for _, value in curve.points] for curve in self.stack), strict=True)
        values = [sum(filter(None, column)) for column in columns if column.count(None) < len(column)]
        values += [value for curve in self.lines for _, value in curve.points if value is not None]
        return max(values, default=None)


class _Scale(leather.Scale):  # type: ignore[misc]
    """leather's own linear scale widens its domain to round numbers, which suits amounts but not time."""

    def __init__(self, low: float, high: float) -> None:
        self._low, self._high = low, high

    def project(self, value: float, range_min: float, range_max: float | str) -> float | str:
        share = min(1.0, max(0.0, (value - self._low) / (self._high - self._low)))
        if isinstance(range_max, str):
            return f"{100 * share:.2f}%"
        return round(range_min + share * (range_max - range_min), 1)

    def span(self, start: int, end: int) -> dict[str, str]:
        left, right = (float(self.project(at, 0, 100)) for at in (start, end))
        return {"x": f"{left}%", "width": f"{right - left:.1f}%", "height": str(_HEIGHT)}


def draw(plot: Plot, frame: Frame, description: str) -> Markup:
    ticks = [0, 0.5, 1] if plot.shares else _amount_ticks(plot.peak or 0)
    x, y = _Scale(frame.start, frame.end), _Scale(0, ticks[-1])
    root = Element("svg", {"class": "plot", "role": "img", "aria-label": printable(description)})
    for start, end in frame.troubles:
        shade = {"class": "trouble", **x.span(start, end)}
        SubElement(root, "rect", shade)
        SubElement(root, "rect", shade | {"class": "trouble strip", "y": str(_HEIGHT), "height": "3"})
    root.append(leather.Axis(ticks, lambda value, *_: plot.label(value)).to_svg("100%", _HEIGHT, y, "left"))
    root.append(_time_axis(frame).to_svg("100%", _HEIGHT, x, "bottom"))

    box = {"viewBox": f"0 0 {_WIDTH} {_HEIGHT}", "preserveAspectRatio": "none", "height": str(_HEIGHT)}
    stretched = SubElement(root, "svg", box)
    stretched.extend(_areas(plot.stack, x, y))
    for curve in plot.lines:
        if lone := _lone_points(curve):
            root.append(_styled(leather.Dots("currentColor", 2.5), lone, "100%", x, y, curve.style))
        if any(value is not None for _, value in curve.points):
            stretched.append(_styled(leather.Line("currentColor"), curve.points, _WIDTH, x, y, curve.style))

    for limit in plot.limits:
        level = str(y.project(limit.value, _HEIGHT, 0))
        group = SubElement(root, "g", {"class": "limit"})
        SubElement(group, "line", x1="0", x2="100%", y1=level, y2=level)
        below = limit.value > 0.85 * ticks[-1]
        SubElement(group, "text", x="100%", dx="-3", y=level, dy="12" if below else "-5").text = limit.name
    for hover in plot.hovers:
        group = SubElement(root, "g", {"class": "hover"})
        SubElement(group, "rect", x.span(hover.start, hover.end))
        SubElement(group, "text", x="100%", y="-11").text = printable(hover.text)
    for deploy in frame.deploys:
        across = str(x.project(deploy.at, 0, "100%"))
        group = SubElement(root, "g", {"class": "deploy"})
        SubElement(group, "title").text = printable(f"{minute(deploy.at)} {deploy.name}")
        SubElement(group, "line", x1=across, x2=across, y1="-3", y2=str(_HEIGHT))
        SubElement(group, "circle", cx=across, cy="-4", r="3")
    return Markup(tostring(root, encoding="unicode"))


def _styled(
    shape: leather.Shape,
    points: Sequence[tuple[int, float | None]],
    width: int | str,
    x: _Scale,
    y: _Scale,
    style: str,
) -> Element:
    group: Element = shape.to_svg(width, _HEIGHT, x, y, leather.Series(points), None)
    group.set("class", f"curve {style}")
    return group


def _areas(stack: Sequence[Curve], x: _Scale, y: _Scale) -> list[Element]:
    areas: list[Element] = []
    floor = [(at, 0.0) for at, _ in stack[0].points] if stack else []
    for curve in stack:
        top = [
            (at, below + (value or 0)) for (at, below), (_, value) in zip(floor, curve.points, strict=True)
        ]
        corners = (
            f"{x.project(at, 0, _WIDTH)},{y.project(value, _HEIGHT, 0)}" for at, value in top + floor[::-1]
        )
        areas.append(Element("polygon", {"class": f"area {curve.style}", "points": " ".join(corners)}))
        floor = top
    return areas


def _lone_points(curve: Curve) -> list[tuple[int, float | None]]:
    """Those with a gap on both sides, through which no line is drawn."""
    known = [False, *(value is not None for _, value in curve.points), False]
    return [point for i, point in enumerate(curve.points) if known[i : i + 3] == [False, True, False]]


def _amount_ticks(peak: float) -> list[float]:
    ticks = [float(tick) for tick in leather.Linear(0, max(4, round(peak + 0.5))).ticks()]
    return ticks[::2] if len(ticks) > _MAX_TICKS and len(ticks) % 2 else ticks


def _time_axis(frame: Frame) -> leather.Axis:
    length = frame.end - frame.start
    step = next((step for step in _TICKS if length <= _MAX_TICKS * step), length // _MAX_TICKS)
    first = frame.start + (_A_MONDAY - frame.start) % step

    def label(at: int, *_: int) -> str:
        moment = clock.to_datetime(at)
        if step > _TICKS[-1]:
            return f"{moment:%b %Y}"
        return f"{moment:%H:%M}" if at % DAY else f"{moment:%b} {moment.day}"

    return leather.Axis(list(range(first, frame.end, step)), label)
