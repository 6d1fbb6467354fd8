"""What a check may look at: the data up to one moment, and what was normal before it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import NormalDist
from typing import Any, NamedTuple

from memobs.core.clock import DAY, HOUR, hour_of
from memobs.core.tags import RELEASE
from memobs.health.timeline import Count, Span, Timeline
from memobs.store import Measure

WEEK = 7 * DAY
MIN_BASELINE = 3 * DAY
MAX_BASELINE = 4 * WEEK
"""A baseline covers at least `MIN_BASELINE`, and at most this."""

_BASELINE_MOVES_EVERY = 6 * HOUR
TRAFFIC = Count(Measure.DECISIONS, plus=(Count(Measure.TRACES),))
_BULK = 5
"""A day this many times as busy as any after it was a bulk load."""


_SOFTWARE_TAGS = (RELEASE, "model", "variant", "version", "prompt", "canary", "build", "experiment")
NEW_FOR = 2 * WEEK
_NORMAL = NormalDist()


class Peers(NamedTuple):
    """What a check may know of the other checks on its system, by their names."""

    limits: Callable[[str], Any]
    accepted_at: Callable[[str], int | None]
    """When a finding was first accepted."""


class Parent(NamedTuple):
    """What the check of a segment knows of the whole."""

    findings: Sequence[tuple[int, int]]
    """The onset and the end of each of the same check's findings."""
    segments: int
    """How many segments are judged beside each other."""


def is_software(timeline: Timeline) -> bool:
    """Whether a segment is a version of the application, as opposed to a group of its users."""
    return timeline.segment is not None and timeline.segment.segment.name in _SOFTWARE_TAGS


class CheckContext:
    """The data that a check judges, up to the time `at`.

    A replay advances `at` hour by hour. No method returns an hour that begins at or after it.
    """

    def __init__(self, timeline: Timeline, learns: bool, peers: Peers, parent: Parent | None = None) -> None:
        self.timeline, self._learns, self.peers, self._parent = timeline, learns, peers, parent
        self.at = timeline.end
        """The end of the last hour shown."""
        self.now = timeline.end
        """The present time. It is before `at` while the last hour is unfinished."""
        self.problem_since: int | None = None
        """When the problem began, while a finding is open."""
        self.reset_at = 0
        """When the last finding ended, or a new normal was accepted."""
        self.accepted_at = self.normal_from = 0
        """When a new normal was last accepted, and where it begins."""
        self._past_findings: list[tuple[int, int]] = []
        self._baselines: dict[int, Span] = {}
        self._inherited: dict[tuple[int, int], Span] = {}

    def recent(self, duration: int) -> Span:
        return self.since(self.at - duration)

    def last(self, amount: float, count: Count, at_least: int = HOUR, at_most: int = WEEK) -> Span:
        """Take the latest hours that hold *amount* of *count*: one on a busy system, days on a quiet one."""
        start = self.timeline.reach(amount, count, self.at)
        return self.since(max(min(start, self.at - at_least), self.at - at_most))

    def since(self, start: int) -> Span:
        return self.timeline.span(start, self.at)

    def has_traffic(self) -> bool:
        """Whether anything was recalled or written in the last hour shown."""
        sums, end = self.timeline.running(TRAFFIC), self.timeline.index(self.at)
        return end > 0 and sums[end] > sums[end - 1]

    def level(self, count: Count, ago: int = 0) -> float:
        return self.timeline.level(count, self.at - ago)

    def sigmas(self, for_the_whole: float, budget: float = 1) -> float:
        """Give the standard errors that make a result sure. The segments share one chance of a false alarm.

        That chance is *budget* times the chance for the whole.
        """
        if self._parent is None:
            return for_the_whole
        return self.timeline.derived(_shared, for_the_whole, budget / self._parent.segments)

    def baseline_period(self, before: int) -> Span:
        """Take the baseline period, which is the four weeks before *before*.

        For a check that learns, the hours of its past findings and of its open one are left out. A new
        release, model or variant has no past to be judged by, so it gets the whole system's before it came.
        """
        if inherited := self._inherited_period():
            return inherited
        end = before - before % _BASELINE_MOVES_EVERY
        if self._learns and self.problem_since is not None:
            end = self.problem_since
        if end not in self._baselines:
            self._baselines[end] = self._own_period(end)
        return self._baselines[end]

    def end_finding(self) -> None:
        if self._learns and self.problem_since is not None:
            self._past_findings.append((self.problem_since, self.at))
            self._baselines.clear()
        self.problem_since, self.reset_at = None, self.at

    def accept(self, at: int, normal_from: int) -> None:
        self.problem_since, self.reset_at = None, hour_of(at) + HOUR
        self.accepted_at, self.normal_from = at, normal_from
        self._past_findings.clear()
        self._baselines.clear()

    def _own_period(self, end: int) -> Span:
        timeline = self.timeline
        if end - MAX_BASELINE < timeline.start > timeline.first_hour and end == self.problem_since:
            earlier = Timeline(timeline.db, timeline.system, end - MAX_BASELINE, end)
            timeline = earlier.part(timeline.segment) if timeline.segment else earlier
        return _period(timeline, self.normal_from, end, self._past_findings)

    def _inherited_period(self) -> Span | None:
        if not self._parent or not is_software(self.timeline):
            return None
        at, starts = self.problem_since or self.at, self.timeline.derived(_rollouts, self.timeline)
        came = max((start for start in starts if start <= at), default=starts[0])
        if at > came + NEW_FOR:
            return None
        key = self.normal_from, came
        if key not in self._inherited:
            self._inherited[key] = _period(self.timeline.whole, *key, self._parent.findings)
        return self._inherited[key] if self._inherited[key].length >= MIN_BASELINE else None


def _rollouts(version: Timeline) -> list[int]:
    """Give the hour in which a version came. A canary lane comes anew after each pause of a week."""
    assert version.segment
    if version.segment.segment.name != "canary":
        return [version.first_hour]
    hours = [version.start + n * HOUR for n, events in enumerate(version.flow(TRAFFIC)) if events]
    return [version.first_hour, *(b for a, b in pairwise([version.first_hour, *hours]) if b - a > WEEK)]


def _shared(sigmas: float, share: float) -> float:
    return max(sigmas, -_NORMAL.inv_cdf(min(0.5, max(1e-300, _NORMAL.cdf(-sigmas) * share))))


def _period(timeline: Timeline, start: int, end: int, findings: Sequence[tuple[int, int]]) -> Span:
    """Gather up to four weeks from *start* up to *end*, skipping *findings*."""
    floor = max(start, timeline.first_hour, timeline.start)
    ranges: list[tuple[int, int]] = []
    wanted = MAX_BASELINE
    for began, ended in [*reversed(findings), (0, 0)]:
        start = max(ended, end - wanted, floor)
        if start < end:
            ranges.insert(0, (timeline.index(start), timeline.index(end)))
            wanted -= end - start
        end = min(end, began)
    return timeline.derived(_after_launch, timeline, tuple(ranges or [(0, 0)]))


def _after_launch(timeline: Timeline, ranges: Sequence[tuple[int, int]]) -> Span:
    """Take some hours, but cut off a beginning that is unlike the rest.

    One kind is a trial followed by a lull, which would make a few hours of real traffic look like weeks of
    history. The other is a bulk load of old entries, which would outweigh weeks of normal traffic.
    """
    span = Span(timeline, ranges)
    if not (total := span.of(TRAFFIC)):
        return span
    launch = span.first(TRAFFIC, after=total / 100)
    if launch > span.start + DAY:
        span = span.since(launch)
    for end in range(span.start + MIN_BASELINE, span.start, -DAY):
        rest = span.since(end)
        busiest = max((day.of(TRAFFIC) for day in rest.days()), default=0)
        if 0 < _BULK * busiest < span.timeline.span(end - DAY, end).of(TRAFFIC):
            return rest
    return span
