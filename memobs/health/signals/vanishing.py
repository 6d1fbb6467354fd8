"""Telling loss from expiry, among the entries that vanished with no explanation.

A store that expires entries drops old ones and keeps the young. A fault takes the young ones too.
"""

from __future__ import annotations

from itertools import accumulate
from typing import NamedTuple

from memobs.clock import DAY, HOUR
from memobs.health.context import MAX_BASELINE, WEEK
from memobs.health.signals.counts import ENTRIES, FOUND, LISTINGS
from memobs.health.timeline import Count, Span, Timeline
from memobs.store import VANISHED_AGES, Measure

HELD, UNSEEN = Count(Measure.VANISHED, "held"), Count(Measure.VANISHED, "lost")
VANISHED = Count(HELD.measure, HELD.where, plus=(UNSEEN,))

_WRITTEN, _MATURE = Count(Measure.ARRIVALS, "written"), Count(Measure.MATURE)
_CONVINCING = 3
"""The young entries that a fault would have taken. If fewer, their survival could be chance."""
_MOST_AT_ONCE = 0.75
"""A larger share of the store, in one day, is not put down to expiry."""


def older(age: int, *seen: str) -> Count:
    return Count(Measure.VANISHED_AGE, lambda kind, hours: kind in seen and int(hours) * HOUR >= age)


_OLD = {age: (older(age, "held"), older(age, "lost")) for age in VANISHED_AGES}


class Loss(NamedTuple):
    held: float
    """Entries that a search or listing had shown in the store."""
    unseen: float
    """Entries that were written, and never seen again."""


def not_expired(span: Span) -> Loss:
    """Count the entries that vanished in *span*, less those that seem to have expired."""
    everything, timeline = Loss(span.of(HELD), span.of(UNSEEN)), span.timeline
    if not any(everything):
        return everything
    for age in reversed(VANISHED_AGES):
        old = Loss(*map(span.of, _OLD[age]))
        by_chance = span.total(timeline.derived(_young_by_chance, timeline, age))
        spared = by_chance >= _CONVINCING and sum(everything) - sum(old) <= by_chance / 5
        if any(old) and spared and _is_plausible(span, age, sum(old)):
            return Loss(everything.held - old.held, everything.unseen - old.unseen)
    return everything


def routine(normal: Span) -> float:
    """Estimate what expiry takes in a day. Use the second worst day, as the worst may be an incident."""
    return sorted([0, 0, *(day.of(VANISHED) for day in normal.days())])[-2]


def _is_plausible(span: Span, age: int, count: float) -> bool:
    timeline, first = span.timeline, span.first(VANISHED)
    before, entries = timeline.span(first - MAX_BASELINE, first), timeline.level(ENTRIES, first)
    if before.of(VANISHED) >= count / 4:
        return True  # It has happened before.
    if timeline.span(first, first + DAY).of(VANISHED) > _MOST_AT_ONCE * entries:
        return False
    # Where nothing has expired before, expiry would begin with the very oldest.
    known = before.length >= WEEK and before.of(LISTINGS) >= 2
    oldest = sum(map(span.of, _OLD[VANISHED_AGES[-1]]))
    return not known or oldest >= count * timeline.level(_MATURE, first) / (entries or 1) / 2


def _young_by_chance(timeline: Timeline, age: int) -> list[float]:
    """Give running sums of how many of the vanished entries would be under *age* if they went at random."""
    expected = []
    for hour, count in enumerate(timeline.flow(VANISHED)):
        at, share = timeline.start + hour * HOUR, 0.0
        if count:
            lately = timeline.span(at - age, at + HOUR)
            # Entries that a listing finds are the young ones only where writes do not name their entries.
            young = lately.of(_WRITTEN) or lately.since(timeline.first_hour + HOUR).of(FOUND)
            share = young / max(young, timeline.level(ENTRIES, at), 1)
        expected.append(count * share)
    return list(accumulate(expected, initial=0.0))
