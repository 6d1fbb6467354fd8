"""What a check may look at: the data up to one moment, and what was normal before it."""

from __future__ import annotations

from memobs.clock import DAY, HOUR
from memobs.health.timeline import Count, Span, Timeline

WEEK = 7 * DAY
NORMAL = 4 * WEEK
"""How much history makes a baseline."""

_NORMAL_MOVES_EVERY = 6 * HOUR


class Scene:
    """A replay moves one of these through time. It never shows an hour that begins at or after `at`."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.at = timeline.end
        """The end of the last hour shown."""
        self.now = timeline.end
        """The same, unless that hour is still running."""
        self.trouble_since: int | None = None
        """When the trouble began, while a finding of a check that learns is open."""
        self.settled = 0
        """When the last finding ended, or a new normal was accepted."""
        self.normal_from = 0
        self._incidents: list[tuple[int, int]] = []
        self._normals: dict[int, Span] = {}

    def recent(self, duration: int) -> Span:
        return self.timeline.span(self.at - duration, self.at)

    def last(self, amount: float, count: Count, at_least: int = HOUR, at_most: int = WEEK) -> Span:
        """The latest hours that hold *amount* of *count*: one on a busy system, and days on a quiet one."""
        start = self.timeline.reach(amount, count, self.at)
        return self.timeline.span(max(min(start, self.at - at_least), self.at - at_most), self.at)

    def level(self, count: Count, ago: int = 0) -> float:
        return self.timeline.level(count, self.at - ago)

    def normal(self, before: int) -> Span:
        """The four weeks before *before*, or before an open finding's trouble began, less past incidents."""
        end = before - before % _NORMAL_MOVES_EVERY if self.trouble_since is None else self.trouble_since
        if end not in self._normals:
            self._normals[end] = self._calm_until(end)
        return self._normals[end]

    def end_incident(self) -> None:
        if self.trouble_since is not None:
            self._incidents.append((self.trouble_since, self.at))
            self.trouble_since, self.settled = None, self.at
            self._normals.clear()

    def accept(self, at: int, normal_from: int) -> None:
        self.trouble_since, self.settled, self.normal_from = None, at, normal_from
        self._incidents.clear()
        self._normals.clear()

    def _calm_until(self, end: int) -> Span:
        timeline = self.timeline
        if end - NORMAL < timeline.start > timeline.born and self.trouble_since is not None:
            timeline = Timeline(timeline.db, timeline.system, end - NORMAL, end)
        floor = max(self.normal_from, timeline.born, timeline.start)
        ranges: list[tuple[int, int]] = []
        wanted = NORMAL
        for began, ended in [*reversed(self._incidents), (0, 0)]:
            start = max(ended, end - wanted, floor)
            if start < end:
                ranges.insert(0, (timeline.index(start), timeline.index(end)))
                wanted -= end - start
            end = min(end, began)
        return Span(timeline, ranges or [(0, 0)])
