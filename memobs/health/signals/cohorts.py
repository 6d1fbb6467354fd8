"""Telling ordinary traffic from that of a job, of one heavy owner, or of a wave of newcomers.

Only a change in ordinary traffic may page. The rollups hold no owner: each decision is counted under where it
was made, whether its owner is new, and its owner's load, which is about their number of decisions in a day.
"""

from __future__ import annotations

from functools import cache
from itertools import accumulate
from math import inf
from typing import NamedTuple

from memobs.core.clock import DAY, HOUR
from memobs.core.tags import Segment
from memobs.health.context import MAX_BASELINE, CheckContext
from memobs.health.timeline import Count, Span, Timeline
from memobs.store import FOUNDING, LOADS, Measure, Place, rollups

BACKGROUND, HEAVY, NEWCOMERS = (
    Segment("traffic", "background"),
    Segment("owners", "heaviest"),
    Segment("owners", "new"),
)
NAMES = {BACKGROUND: "writes outside turns", HEAVY: "the heaviest one or two owners", NEWCOMERS: "new owners"}

_MANY = 3
"""A load is ordinary if at least this many owners have it."""
_WAVE = 0.15
"""The change in the newcomers' share of decisions that makes a wave, or the end of one."""
_ENOUGH_IN_TURNS = 500
_RECHOSEN_EVERY = 6 * HOUR

_DECISIONS, _RECALLS, _CLASSIFIED = Count(Measure.DECISIONS), Count(Measure.TRACES), Count(Measure.COHORTS)
_IN_TURNS, _AFTER_RECALL = Count(Measure.COHORTS, Place.TURN), Count(Measure.COHORTS, Place.AFTER_RECALL)

TURNS = frozenset([Place.TURN])
FOREGROUND = TURNS | {Place.AFTER_RECALL}
ANYWHERE = FOREGROUND | {Place.BACKGROUND}


class Cohorts(NamedTuple):
    """Which decisions to count. Those of a clean-up never are."""

    places: frozenset[Place] = ANYWHERE
    newcomers: bool = True
    max_load: float = inf

    def of(self, count: Count) -> Count:
        """Narrow a count of decisions down to these cohorts."""
        return _narrowed(count, self)

    def without(self, cohort: Segment, ordinary: Cohorts) -> Cohorts:
        if cohort == NEWCOMERS:
            return self.established
        if cohort == HEAVY:
            return self._replace(max_load=ordinary.max_load)
        return self._replace(places=ordinary.places)

    def includes(self, place: str, tenure: str, load: str) -> bool:
        return place in self.places and (self.newcomers or tenure != "new") and int(load) <= self.max_load

    @property
    def established(self) -> Cohorts:
        return self._replace(newcomers=False)

    @property
    def from_one_owner(self) -> float:
        """The most decisions that one owner's burst can add. It is 0 if owners are few, and so all count."""
        return 0 if self.max_load == inf else 1.25 * self.max_load


EVERYONE = Cohorts()


def ordinary(context: CheckContext) -> Cohorts:
    """Choose the cohorts that are ordinary for the system at this time. They include newcomers."""
    return context.timeline.whole.derived(_ordinary, context.timeline.whole, context.at)


def wave(cohorts: Cohorts, normal: Span, window: Span) -> int:
    """Give 1 if newcomers have a much larger share of *window* than of *normal*, -1 if a much smaller, or 0.

    Where newcomers normally make most decisions, as when each visit has a new owner, there are no waves.
    """
    established, everyone = cohorts.established.of(_DECISIONS), cohorts.of(_DECISIONS)
    # In a system's first days everyone counts as established, so those say nothing of the usual share.
    later = normal.since(normal.timeline.whole.first_hour + FOUNDING)
    normal = later if later.length >= DAY else normal
    usual, now = normal.per(established, everyone), window.per(established, everyone)
    if usual < 0.25 or not window.of(everyone) or abs(now - usual) < _WAVE:
        return 0
    return 1 if now < usual else -1


def is_classified(span: Span) -> bool:
    """Whether the cohorts of these hours are known. Format 1 did not count them."""
    return span.of(_CLASSIFIED) >= 0.9 * span.of(_DECISIONS)


def _ordinary(timeline: Timeline, at: int) -> Cohorts:
    day, before = timeline.span(at - DAY, at), at - at % _RECHOSEN_EVERY - DAY
    month = timeline.span(before - MAX_BASELINE, before)
    places = _ordinary_places(month if month.of(_CLASSIFIED) else day, day)
    usual = timeline.derived(_highest_common_load, timeline, before - MAX_BASELINE, before, places)
    return Cohorts(places, True, max(usual, _highest_common_load(timeline, at - DAY, at, places)) or inf)


def _ordinary_places(month: Span, day: Span) -> frozenset[Place]:
    """Find where the application writes as a rule: in turns, after recalls too, or in the background too."""
    # A worker that writes after each recall is busy whenever turns are. A job keeps to a few hours.
    turn_hours, worker_hours = (
        month.total(month.timeline.derived(_hours_with, month.timeline, c))
        for c in (_IN_TURNS, _AFTER_RECALL)
    )
    for places in (TURNS, FOREGROUND) if 2 * worker_hours < turn_hours else (FOREGROUND,):
        there = Cohorts(places).of(_DECISIONS)
        usual = month.of(there) - month.of(_DECISIONS) + month.of(_CLASSIFIED)
        expected = day.of(_RECALLS) * usual / (month.of(_RECALLS) or inf)
        has_stopped = expected >= 30 and day.of(there) < expected / 10
        if usual > 0 and usual >= min(_ENOUGH_IN_TURNS, month.of(_CLASSIFIED) / 4) and not has_stopped:
            return places
    return ANYWHERE


def _hours_with(timeline: Timeline, count: Count) -> list[float]:
    return list(accumulate((amount > 0 for amount in timeline.flow(count)), initial=0.0))


def _highest_common_load(timeline: Timeline, start: int, end: int, places: frozenset[Place]) -> int:
    """Find the highest load that several owners have, or 0. An owner with load N makes N decisions a day."""
    span = timeline.span(start, end)
    days = max(1, span.length / DAY)
    for load in timeline.derived(_loads_seen, timeline):
        typical = load * (0.5 if load == LOADS[0] else 0.75)
        if span.of(_with_load(load, places)) >= _MANY * typical * days:
            return load
    return 0


def _loads_seen(timeline: Timeline) -> list[int]:
    return sorted({int(labels[2]) for labels in timeline.hours.flows(Measure.COHORTS)}, reverse=True)


@cache
def _with_load(bound: int, places: frozenset[Place]) -> Count:
    return Count(Measure.COHORTS, lambda *labels: labels[2] == str(bound) and labels[0] in places)


@cache
def _narrowed(count: Count, cohorts: Cohorts) -> Count:
    def is_left_out(*labels: str) -> bool:
        return not cohorts.includes(*labels[:3]) and rollups.matches(labels[3:], count.where)

    return Count(count.measure, count.where, minus=(Count(Measure.COHORTS, is_left_out),))
