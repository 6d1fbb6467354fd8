"""What a check may look at: the data up to one moment, and what was normal before it."""

from __future__ import annotations

from memobs.clock import DAY, HOUR, hour_of
from memobs.health.timeline import Count, Span, Timeline
from memobs.store import Measure

WEEK = 7 * DAY
MIN_BASELINE = 3 * DAY
MAX_BASELINE = 4 * WEEK
"""A baseline covers at least `MIN_BASELINE`, and at most this."""

_BASELINE_MOVES_EVERY = 6 * HOUR
_TRAFFIC = Count(Measure.DECISIONS, plus=(Count(Measure.TRACES),))
_BULK = 5
"""A day this many times as busy as any after it was a bulk load."""


class CheckContext:
    """The data that a check judges, up to the time `at`.

    A replay advances `at` hour by hour. No method returns an hour that begins at or after it.
    """

    def __init__(self, timeline: Timeline, learns: bool) -> None:
        self.timeline, self._learns = timeline, learns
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
        sums, end = self.timeline.running(_TRAFFIC), self.timeline.index(self.at)
        return end > 0 and sums[end] > sums[end - 1]

    def level(self, count: Count, ago: int = 0) -> float:
        return self.timeline.level(count, self.at - ago)

    def baseline_period(self, before: int) -> Span:
        """Take the baseline period, which is the four weeks before *before*.

        For a check that learns, the hours of its past findings and of its open one are left out.
        """
        end = before - before % _BASELINE_MOVES_EVERY
        if self._learns and self.problem_since is not None:
            end = self.problem_since
        if end not in self._baselines:
            self._baselines[end] = self._without_findings(end)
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

    def _without_findings(self, end: int) -> Span:
        """Gather up to four weeks before *end*, skipping past incidents."""
        timeline = self.timeline
        if end - MAX_BASELINE < timeline.start > timeline.first_hour and end == self.problem_since:
            timeline = Timeline(timeline.db, timeline.system, end - MAX_BASELINE, end)
        floor = max(self.normal_from, timeline.first_hour, timeline.start)
        ranges: list[tuple[int, int]] = []
        wanted = MAX_BASELINE
        for began, ended in [*reversed(self._past_findings), (0, 0)]:
            start = max(ended, end - wanted, floor)
            if start < end:
                ranges.insert(0, (timeline.index(start), timeline.index(end)))
                wanted -= end - start
            end = min(end, began)
        return _after_launch(Span(timeline, ranges or [(0, 0)]))


def _after_launch(span: Span) -> Span:
    """Cut off a beginning that is unlike the rest of *span*.

    One kind is a trial followed by a lull, which would make a few hours of real traffic look like weeks of
    history. The other is a bulk load of old entries, which would outweigh weeks of normal traffic.
    """
    if not (total := span.of(_TRAFFIC)):
        return span
    launch = span.first(_TRAFFIC, after=total / 100)
    if launch > span.start + DAY:
        span = span.since(launch)
    for end in range(span.start + MIN_BASELINE, span.start, -DAY):
        rest = span.since(end)
        busiest = max((day.of(_TRAFFIC) for day in rest.days()), default=0)
        if 0 < _BULK * busiest < span.timeline.span(end - DAY, end).of(_TRAFFIC):
            return rest
    return span
