"""Telling loss from expiry, among the entries that vanished with no explanation.

A store that expires entries drops old ones and keeps the young. A fault takes the young ones too.
"""

from __future__ import annotations

from itertools import accumulate
from typing import NamedTuple

from memobs.core.clock import DAY, HOUR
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
    everything = Loss(span.of(HELD), span.of(UNSEEN))
    if not any(everything):
        return everything
    for age in reversed(VANISHED_AGES):
        old = Loss(*map(span.of, _OLD[age]))
        if any(old) and _is_expiry(span, age, sum(old)):
            return Loss(everything.held - old.held, everything.unseen - old.unseen)
    return everything


def routine(normal: Span) -> float:
    """Estimate what expiry takes in a day. Use the second worst day, as the worst may be an incident."""
    return sorted([0, 0, *(day.of(VANISHED) for day in normal.days())])[-2]


def _is_expiry(span: Span, age: int, count: float) -> bool:
    """Whether it is plausible that the *count* vanished entries over *age* have expired."""
    if not _spares_the_young(span, age, count, listed_only=False):
        return False
    timeline, first = span.timeline, span.first(VANISHED)
    before, entries = timeline.span(first - MAX_BASELINE, first), timeline.level(ENTRIES, first)
    usual = max(timeline.derived(routine, before), before.since(before.latest(LISTINGS) - DAY).of(VANISHED))
    if 4 * usual >= count / max(1, sum(day.of(VANISHED) > 0 for day in span.days())):
        return True  # It keeps happening.
    if timeline.span(first, first + DAY).of(VANISHED) > _MOST_AT_ONCE * entries:
        return False
    if before.length < WEEK or before.of(LISTINGS) < 2:
        return True
    # Where nothing has expired before, expiry would begin with the very oldest.
    if sum(map(span.of, _OLD[WEEK])) < count * timeline.level(_MATURE, first) / (entries or 1) / 2:
        return False
    # A fault also spares what was written after it, which may be all since the listing before.
    young = _arrivals(timeline, first - age, first + HOUR)
    left_no_old = timeline.level(ENTRIES, first + HOUR) - young <= count / 10
    return left_no_old or _spares_the_young(span, age, count, listed_only=True)


def _spares_the_young(span: Span, age: int, old: float, listed_only: bool) -> bool:
    by_chance = span.total(span.timeline.derived(_young_by_chance, span.timeline, age, listed_only))
    return by_chance >= _CONVINCING and span.of(VANISHED) - old <= by_chance / 5


def _young_by_chance(timeline: Timeline, age: int, listed_only: bool) -> list[float]:
    """Give running sums of how many of the vanished entries would be under *age* if they went at random.

    With *listed_only*, entries that came after the listing before are taken to have been safe.
    """
    expected = []
    for hour, count in enumerate(timeline.flow(VANISHED)):
        at, share = timeline.start + hour * HOUR, 0.0
        if count:
            until = timeline.span(at - MAX_BASELINE, at).latest(LISTINGS) if listed_only else at
            young = _arrivals(timeline, min(at - age, until + HOUR), until + HOUR)
            share = young / max(young, timeline.level(ENTRIES, at), 1)
        expected.append(count * share)
    return list(accumulate(expected, initial=0.0))


def _arrivals(timeline: Timeline, start: int, end: int) -> float:
    span = timeline.span(start, end)
    # Entries that a listing finds are the young ones only where writes do not name their entries.
    return span.of(_WRITTEN) or span.since(timeline.first_hour + HOUR).of(FOUND)
