"""One system's hourly rollups, arranged so that a sum over any span of time takes constant time.

A flow is an amount per hour, such as decisions. A level is a value at one time, such as live entries.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from operator import add, sub
from typing import Any, TypeVar, cast

from memobs.core.clock import DAY, HOUR, hour_of
from memobs.store import OVERFLOW, Database, Hours, Measure, SeenSegment, Where, golden_runs, rollups

T = TypeVar("T")

_FOLLOWED_FOR = 4 * DAY


@dataclass(frozen=True, eq=False)
class Count:
    """A measure, perhaps filtered by label. Define each as a constant, since sums are cached per object."""

    measure: Measure
    where: Where = None
    plus: tuple[Count, ...] = ()
    minus: tuple[Count, ...] = ()


class Timeline:
    """The whole hours from *start* up to *end*. Each measure is read when it is first asked for."""

    segment: SeenSegment | None = None

    def __init__(self, db: Database, system: str, start: int, end: int) -> None:
        self.db, self.system, self.end, self.whole = db, system, end, self
        """`whole` is the timeline of all the system's traffic."""
        self._begin(start, rollups.first_hour(db, system, end - 1))

    def part(self, segment: SeenSegment) -> Timeline:
        """Make the timeline of one segment. It has flows and no levels, and ends soon after its traffic."""
        part = copy(self)
        part.segment, part.end = segment, min(self.end, hour_of(segment.last_at) + _FOLLOWED_FOR)
        vars(part).pop("parts", None)
        part._begin(self.start, max(self.first_hour, hour_of(segment.first_at)))
        return part

    @cached_property
    def parts(self) -> list[Timeline]:
        """The timelines of the system's segments."""
        seen = rollups.segments(self.db, self.system, self.start, self.end)
        return [self.part(each) for each in seen if each.segment.value != OVERFLOW]

    def _begin(self, start: int, first_hour: int) -> None:
        self.first_hour, self.start = first_hour, max(hour_of(start), first_hour)
        self.end = max(self.start, self.end) if self.segment else self.end
        self.hours = Hours(
            self.db, self.system, self.start, self.end, segment=self.segment and self.segment.segment
        )
        self.sums: dict[Count, list[float]] = {}
        """What `running` has given so far."""
        self._levels: dict[Count, list[float]] = {}
        self._derived: dict[tuple[Any, ...], Any] = {}

    def index(self, at: int) -> int:
        return 0 if at < self.start else ((at if at < self.end else self.end) - self.start) // HOUR

    def running(self, count: Count) -> list[float]:
        """The sum of a flow up to each hour's start, and up to the end."""
        if (sums := self.sums.get(count)) is None:
            sums = list(accumulate(self.hours.flow(count.measure, count.where), initial=0.0))
            for combine, others in ((add, count.plus), (sub, count.minus)):
                for other in others:
                    sums = list(map(combine, sums, self.running(other)))
            self.sums[count] = sums
        return sums

    def flow(self, count: Count) -> list[float]:
        return [after - before for before, after in pairwise(self.running(count))]

    def level(self, count: Count, at: int) -> float:
        if count not in self._levels:
            levels = self.hours.level(count.measure, count.where)
            self._levels[count] = [levels[0] - self.running(count)[1] if levels else 0, *levels]
        return self._levels[count][self.index(at)]

    def span(self, start: int, end: int) -> Span:
        return Span(self, ((self.index(start), self.index(end)),))

    def reach(self, amount: float, count: Count, end: int) -> int:
        """Go back from *end* until the hours hold *amount*, and return that hour or else the first."""
        sums, last = self.running(count), self.index(end)
        return self.start + max(0, bisect_right(sums, sums[last] - amount, 0, last) - 1) * HOUR

    def derived(self, compute: Callable[..., T], *arguments: Any) -> T:
        """Cache ``compute(*arguments)``. A replay needs the same figures of each baseline many times."""
        key = (compute, *arguments)
        if key not in self._derived:
            self._derived[key] = compute(*arguments)
        return cast(T, self._derived[key])

    @cached_property
    def golden_sets(self) -> dict[str, list[golden_runs.RunSummary]]:
        """Each set's scored runs, oldest first. A set that stopped before the timeline has its last run."""
        runs = [run for run in golden_runs.latest_runs(self.db) if run.system == self.system]
        runs = [run for run in runs if run.finished_at < self.start]
        sets: dict[str, list[golden_runs.RunSummary]] = {}
        for run in runs + golden_runs.runs_between(self.db, self.system, self.start, self.end):
            if run.scored:
                sets.setdefault(run.set_name, []).append(run)
        return sets


class Span:
    """Some of a timeline's hours, as ranges of their indexes in order of time."""

    __slots__ = ("ranges", "timeline")

    def __init__(self, timeline: Timeline, ranges: Sequence[tuple[int, int]]) -> None:
        self.timeline, self.ranges = timeline, ranges

    @property
    def start(self) -> int:
        return self.timeline.start + self.ranges[0][0] * HOUR

    @property
    def end(self) -> int:
        return self.timeline.start + self.ranges[-1][1] * HOUR

    @property
    def length(self) -> int:
        return sum(last - first for first, last in self.ranges) * HOUR

    def of(self, count: Count) -> float:
        # A replay calls this half a million times, so it calls nothing more in the usual case.
        running, total = self.timeline.sums.get(count) or self.timeline.running(count), 0.0
        for first, last in self.ranges:
            total += running[last] - running[first]
        return total

    def total(self, running: Sequence[float]) -> float:
        total = 0.0
        for first, last in self.ranges:
            total += running[last] - running[first]
        return total

    def per(self, part: Count, whole: Count) -> float:
        """*part* over *whole*, or 0 if there is none of the whole."""
        total = self.of(whole)
        return self.of(part) / total if total > 0 else 0.0

    def on(self, timeline: Timeline) -> Span:
        """Give the same hours of another timeline."""
        shift = (self.timeline.start - timeline.start) // HOUR
        size = timeline.index(timeline.end)
        ends = [[max(0, min(size, index + shift)) for index in each] for each in self.ranges]
        return Span(timeline, [(first, last) for first, last in ends])

    def since(self, start: int) -> Span:
        index = self.timeline.index(start)
        ranges = [(max(first, index), last) for first, last in self.ranges if last > index]
        return Span(self.timeline, ranges or ((0, 0),))

    def first(self, count: Count, after: float = 0) -> int:
        """The first hour with any of *count* beyond the amount *after*, or the start if there is none."""
        sums, first = self.timeline.running(count), self.ranges[0][0]
        at = self.timeline.start + (bisect_right(sums, sums[first] + after, first) - 1) * HOUR
        return at if at < self.end else self.start

    def latest(self, count: Count) -> int:
        """The last hour with any of *count*, or the start if there is none."""
        sums, last = self.timeline.running(count), self.ranges[-1][1]
        return max(self.start, self.timeline.start + (bisect_left(sums, sums[last], 0, last) - 1) * HOUR)

    def hourly(self, count: Count) -> list[float]:
        flow = self.timeline.flow(count)
        return [amount for first, last in self.ranges for amount in flow[first:last]]

    def days(self) -> Iterator[Span]:
        """The whole days in it, counted back from the end of each range."""
        hours = DAY // HOUR
        for first, last in self.ranges:
            for end in range(last, first + hours - 1, -hours):
                yield Span(self.timeline, ((end - hours, end),))

    def same_hours(self, window: Span, period: int) -> Span:
        """Select the hours that fall at the same time of the day or week (*period*) as *window*."""
        step, width = period // HOUR, window.length // HOUR
        phase = (window.start - self.timeline.start) // HOUR % step
        ranges = [
            (max(start, first), min(start + width, last))
            for first, last in self.ranges
            for start in range(first - (first - phase) % step, last, step)
            if start + width > first
        ]
        return Span(self.timeline, ranges or ((0, 0),))
