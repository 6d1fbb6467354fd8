"""Tracing a problem to the segment in which it lies."""

from __future__ import annotations

from itertools import pairwise
from math import sqrt
from typing import NamedTuple

from memobs.core.clock import DAY, HOUR
from memobs.core.tags import SCRIPT, Segment
from memobs.health.check import Shift
from memobs.health.context import MAX_BASELINE, NEW_FOR, TRAFFIC, WEEK, is_software
from memobs.health.timeline import Span, Timeline

_FEW = 20
"""Fewer events than this say nothing about a share."""
_LARGE = 0.15
"""A segment with this share of the traffic moves the whole by more than its noise."""
_MISSED = 80
"""A segment has gone when this many of its events would have come by now."""


class _Sums(NamedTuple):
    part: float
    events: float

    @classmethod
    def of(cls, span: Span, shift: Shift) -> _Sums:
        return cls(span.of(shift.part), span.of(shift.whole))

    def without(self, other: _Sums) -> _Sums:
        return _Sums(self.part - other.part, self.events - other.events)

    def value(self, default: float) -> float:
        return self.part / self.events if self.events >= _FEW else default


class Split:
    """A share from *since* up to *until*, in one segment and in the rest of the traffic, and before then."""

    def __init__(self, segment: Timeline, shift: Shift, since: int, until: int) -> None:
        self._shift = shift
        now, before = (
            segment.whole.span(*times) for times in ((since, until), (since - MAX_BASELINE, since))
        )
        self._segment, self._now, self._before = segment, now, before
        self.all, self.inside = _Sums.of(now, shift), _Sums.of(now.on(segment), shift)
        self.inside_before = _Sums.of(before.on(segment), shift)
        self.rest = self.all.without(self.inside)
        self._rest_before = _Sums.of(before, shift).without(self.inside_before)

    def gap(self, usual: float) -> float:
        return self.inside.value(usual) - usual

    def strength(self, usual: float) -> float:
        """Rank a segment. The one that holds just the faulty events ranks highest."""
        return abs(self.gap(usual)) * sqrt(max(0, self.inside.events))

    def is_confined(self, usual: float) -> bool:
        """Whether the segment has moved from *usual*, and the rest of the traffic has not."""
        gap, normal = self.gap(usual), self._rest_before.value(self._shift.usual)
        if not gap or self.rest.events < _FEW:
            return False
        rest = self.rest.value(normal)
        return rest <= self._shift.norm and (rest - normal) / gap <= 1 / 3

    def was_always_so(self, usual: float) -> bool:
        """Whether a new version only puts a name to traffic that differed from *usual* before it came."""
        if not is_software(self._segment) or self._segment.first_hour < self._now.start - NEW_FOR:
            return False
        gap, excess = self.gap(usual), self.all.part - usual * self.all.events
        if self.inside.events >= _LARGE * self.all.events and excess / gap < self.inside.events / 2:
            return True  # The rest has moved the other way, and the whole has not.
        groups = (part for part in self._segment.whole.parts if not is_software(part))
        pasts = (_Sums.of(self._before.on(part), self._shift) for part in groups if self._coincides(part))
        return any((past.value(usual) - usual) / gap >= 1 / 2 for past in pasts)

    def _coincides(self, other: Timeline) -> bool:
        """Whether another segment has nearly the same events in every hour, as a pilot tenant has."""
        hours, count = range(self._now.start, self._now.end, HOUR), self._shift.whole
        gaps = (
            self._segment.span(at, at + HOUR).of(count) - other.span(at, at + HOUR).of(count) for at in hours
        )
        return sum(map(abs, gaps)) <= self.inside.events / 5

    def holds_most(self, usual: float) -> bool:
        """Whether the segment's distance from *usual* makes up most of the whole's shift."""
        excess = self.all.part - self._shift.usual * self.all.events
        return bool(excess) and self.gap(usual) * self.inside.events / excess >= 0.6


def locate(whole: Timeline, shift: Shift, since: int, until: int) -> Segment | None:
    """Find the segment, if there is one, in which a shift of the whole lies."""
    found = []
    for part in whole.parts:
        assert part.segment
        if part.segment.last_at < since or part.segment.first_at >= until:
            continue
        split = Split(part, shift, since, until)
        usual = split.inside_before.value(shift.usual)
        usual = usual if usual <= shift.norm else shift.usual
        # A release that took all the traffic at once leaves no rest to compare it with.
        took_over = is_software(part) and max(split.inside_before.events, split.rest.events) < _FEW
        took_over = took_over and part.first_hour > whole.first_hour + DAY
        if split.holds_most(usual) and (took_over or split.is_confined(usual)):
            found.append((split.strength(usual), part.segment.segment))
    return max(found)[1] if found else None


def has_gone(segment: Timeline, at: int) -> bool:
    """Whether a segment's traffic has stopped while the rest goes on, as after a rollback."""
    whole = segment.whole
    end = segment.span(segment.start, at).latest(TRAFFIC) + HOUR
    since_then = whole.span(end, at).of(TRAFFIC)
    if not since_then:
        return False
    week = segment.span(end - WEEK, end)
    active = [week.start + n * HOUR for n, events in enumerate(week.hourly(TRAFFIC)) if events]
    pause = max((whole.span(a + HOUR, b).of(TRAFFIC) for a, b in pairwise(active)), default=0)
    share = week.of(TRAFFIC) / (week.on(whole).of(TRAFFIC) or 1)
    return since_then * share >= _MISSED and since_then > 2 * pause


def describe(segment: Segment) -> str:
    """Say where, as in "in release v2.4"."""
    if segment.name == SCRIPT:
        return f"for {segment.value} queries"
    return f"in {segment.name} {segment.value}"
