"""Comparing two parts of a system's traffic: two values of a tag, or the times before and after a deploy."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from math import hypot, sqrt
from typing import NamedTuple

from memobs.core.clock import DAY, HOUR, hour_of
from memobs.core.errors import MemobsError
from memobs.files.config_file import Config
from memobs.health import findings
from memobs.health.context import TRAFFIC
from memobs.health.curves import NOOP_CEILING, NOOP_FLOOR
from memobs.health.intervals import Estimate, Z, wilson
from memobs.health.segments import has_gone
from memobs.health.signals.baseline import MIN_CLUSTERING
from memobs.health.signals.cohorts import EVERYONE
from memobs.health.signals.counts import (
    COUNTED_TRACES,
    EMPTY_RECALLS,
    FAILED_RECALLS,
    FAILED_TURNS,
    FAILED_WRITES,
    JUDGED,
    NOOPS,
    SUCCESSES,
    TOKENS,
)
from memobs.health.timeline import Count, Span, Timeline
from memobs.store import TOKEN_BUCKETS, Database, Deploy, Measure, deploys, golden_runs

_SIGMAS = 3.0
"""More than the 95% that is shown, since there are several figures, and people look again and again."""
_MIN_EVENTS = 30
_SAME_SHARE, _SAME_MEAN = 0.05, 0.15
"""Two figures are the same if they are surely within 5 points, or for a mean within 15%."""


class Conclusion(StrEnum):
    WORSE = "worse"
    BETTER = "better"
    DIFFERENT = "different"
    TOO_EARLY = "too early"
    SAME = "same"


class Figure(NamedTuple):
    key: str
    title: str
    part: Count
    whole: Count
    better: int
    """1 if more is better, and -1 if less is."""


_NOOP_RATIO = Figure("noop_ratio", "NOOP ratio", EVERYONE.of(NOOPS), EVERYONE.of(JUDGED), 0)
_TOKENS = Figure("mean_recall_tokens", "Recall tokens", TOKENS, COUNTED_TRACES, -1)
_SUCCESS = Figure("success_ratio", "Task success", SUCCESSES, FAILED_TURNS.whole, 1)
_FIGURES = (
    _NOOP_RATIO,
    Figure("failed_writes_ratio", "Failed writes", FAILED_WRITES.part, FAILED_WRITES.whole, -1),
    Figure("empty_recalls_ratio", "Empty recalls", EMPTY_RECALLS.part, EMPTY_RECALLS.whole, -1),
    Figure("failed_recalls_ratio", "Failed recalls", FAILED_RECALLS.part, FAILED_RECALLS.whole, -1),
    _TOKENS,
    _SUCCESS,
)


class ComparedFigure(NamedTuple):
    key: str
    title: str
    is_share: bool
    reference: Estimate | None
    candidate: Estimate | None
    conclusion: Conclusion


class Side(NamedTuple):
    name: str
    start: int
    end: int


class SideBySide(NamedTuple):
    system: str
    reference: Side
    candidate: Side
    rows: list[ComparedFigure]
    in_use: bool = True
    """Whether the candidate still has traffic."""

    @property
    def conclusion(self) -> Conclusion:
        found = {row.key: row.conclusion for row in self.rows}
        if found.get(_TOKENS.key) is Conclusion.BETTER and found.get(_SUCCESS.key) is Conclusion.TOO_EARLY:
            del found[_TOKENS.key]  # Shorter prompts are no gain until the answers are known to be as good.
        return next((each for each in Conclusion if each in found.values()), Conclusion.TOO_EARLY)


class _Measured(NamedTuple):
    value: float
    events: float
    effective: float
    """The number of independent events that would tell as much."""
    deviation: float | None = None
    """Of one event, for a mean."""

    def interval(self, z: float) -> tuple[float, float]:
        if self.deviation is None:
            return wilson(self.value, self.effective, z)
        margin = z * self.deviation / sqrt(self.effective)
        return max(0, self.value - margin), self.value + margin

    def estimate(self) -> Estimate:
        return Estimate(self.value, *self.interval(Z), round(self.events))


def by_tag(
    db: Database, config: Config, system: str, tag: str, against: str | None, start: int, now: int
) -> list[SideBySide]:
    """Compare each value of a tag with *against*, over the hours in which both were in use.

    By default that is the oldest value that is still in use beside the newest, or else the one before it.
    """
    whole = Timeline(db, system, start, hour_of(now) + HOUR)
    spans = {
        part.segment.segment.value: _active(part)
        for part in whole.parts
        if part.segment and part.segment.segment.name == tag and _active(part).length
    }
    if len(spans) < 2:
        names = sorted({part.segment.segment.name for part in whole.parts if part.segment})
        has = (
            f"only the value {next(iter(spans))}; tag the rest of the traffic too"
            if spans
            else f"no values; its tags are {', '.join(names) or 'none'}"
        )
        raise MemobsError(f"in that time, the tag {tag!r:.50} of {system} has {has}")
    if against is not None and against not in spans:
        raise MemobsError(f"--against {against!r:.60} is no value of {tag}; they are {', '.join(spans):.300}")
    *older, newest = spans
    beside = [value for value in older if spans[value].end > spans[newest].start + 2 * HOUR]
    reference = against or max(beside or older[-1:], key=lambda value: spans[value].of(TRAFFIC))
    usual = _usual_noop_ratio(db, config, system, spans[newest].start, now)
    return [
        _compare(system, (reference, value), _at_the_same_time(spans[reference], span), usual)._replace(
            in_use=not has_gone(span.timeline, whole.end)
        )
        for value, span in reversed(spans.items())
        if value != reference
    ]


def by_mark(db: Database, config: Config, system: str, name: str, length: int, now: int) -> SideBySide:
    """Compare the time after a deploy with the time before, each up to *length* or the next other mark."""
    mark = _find_mark(db, system, name, now)
    marks = [m.at for m in deploys.deploys(db, system, mark.at - length, mark.at + length, 10_000)]
    start = max([mark.at - length, *(at for at in marks if at < mark.at - HOUR)])
    end = min([mark.at + length, hour_of(now) + HOUR, *(at for at in marks if at > mark.at + HOUR)])
    timeline = Timeline(db, system, start, hour_of(now) + HOUR)
    # An hour in which a deploy fell holds traffic from both sides of it.
    before = timeline.span(start + HOUR - 1, mark.at)
    after = timeline.span(mark.at + HOUR - 1, max(end, mark.at + HOUR - 1))
    usual = _usual_noop_ratio(db, config, system, mark.at, now)
    comparison = _compare(system, ("before", f"after {mark.name}"), (before, after), usual)
    comparison.rows.extend(_golden_rows(golden_runs.runs_between(db, system, start, end), mark.at))
    return comparison


def _find_mark(db: Database, system: str, name: str, now: int) -> Deploy:
    marks = deploys.deploys(db, system, 0, now + 1, 10_000)
    found = [m for m in marks if m.name == name] or [m for m in marks if name.casefold() in m.name.casefold()]
    if not found:
        latest = ", ".join(repr(mark.name) for mark in marks[-5:]) or "none; see `memobs mark`"
        raise MemobsError(f"{system} has no deploy mark like {name!r:.60}; the latest are {latest}")
    return found[-1]


def _active(part: Timeline) -> Span:
    assert part.segment
    return part.span(part.start, part.segment.last_at + HOUR)


def _at_the_same_time(a: Span, b: Span) -> tuple[Span, Span]:
    start, end = max(a.start, b.start), min(a.end, b.end)
    shared = a.timeline.span(start, max(start, end)), b.timeline.span(start, max(start, end))
    # One release that has followed another shares an hour or two with it, or a trickle of late traffic.
    return shared if end - start > 2 * HOUR and min(s.of(TRAFFIC) for s in shared) >= _MIN_EVENTS else (a, b)


def _usual_noop_ratio(db: Database, config: Config, system: str, at: int, now: int) -> float | None:
    """Give the baseline of a drift that had begun before this time, and that a fix would return to."""
    for finding in findings.episodes(db, config, min(at, now), now, system).findings:
        if (
            finding.check == "noop_drift"
            and finding.numbers["signal"] == "noop_ratio"
            and finding.since < at + DAY
        ):
            return float(finding.numbers["baseline"])
    return None


def _compare(
    system: str, names: tuple[str, str], spans: tuple[Span, Span], usual: float | None
) -> SideBySide:
    rows = []
    for figure in _FIGURES:
        a, b = (_measure(span, figure) for span in spans)
        if a or b:
            better = _better_noop_ratio(a, b, usual) if figure is _NOOP_RATIO else figure.better
            rows.append(_row(figure.key, figure.title, a, b, better))
    reference, candidate = (Side(name, span.start, span.end) for name, span in zip(names, spans, strict=True))
    return SideBySide(system, reference, candidate, rows)


def _golden_rows(runs: Sequence[golden_runs.RunSummary], at: int) -> list[ComparedFigure]:
    """Compare each set's last run before a time with its latest one after."""
    before, after = (
        {
            r.set_name: _Measured(r.hit_rate or 0, r.scored, r.scored)
            for r in runs
            if r.scored and (r.finished_at > at) == later
        }
        for later in (False, True)
    )
    return [
        _row(f"golden_hit_ratio:{name}", f"Golden hit rate, {name}", before[name], after[name], 1)
        for name in before
        if name in after
    ]


def _row(key: str, title: str, a: _Measured | None, b: _Measured | None, better: int) -> ComparedFigure:
    conclusion = Conclusion.TOO_EARLY
    if a and b and min(a.events, b.events) >= _MIN_EVENTS:
        # Newcombe's interval for a difference, from the two intervals.
        (a_low, a_high), (b_low, b_high), change = a.interval(_SIGMAS), b.interval(_SIGMAS), b.value - a.value
        low = change - hypot(b.value - b_low, a_high - a.value)
        high = change + hypot(b_high - b.value, a.value - a_low)
        slight = _SAME_SHARE if a.deviation is None else _SAME_MEAN * a.value
        if (low > 0 or high < 0) and abs(change) >= slight * 2 / 3:
            conclusion = (
                Conclusion.DIFFERENT
                if not better
                else Conclusion.BETTER
                if better * change > 0
                else Conclusion.WORSE
            )
        elif max(-low, high) <= slight:
            conclusion = Conclusion.SAME
    return ComparedFigure(key, title, key != _TOKENS.key, a and a.estimate(), b and b.estimate(), conclusion)


def _better_noop_ratio(a: _Measured | None, b: _Measured | None, usual: float | None) -> int:
    """Tell which way is better: toward the *usual* ratio, or else toward the normal range. 0 if neither."""
    if a is None or b is None:
        return 0
    low, high = (NOOP_FLOOR, NOOP_CEILING) if usual is None else (usual, usual)
    before, after = (max(low - each.value, each.value - high, 0) for each in (a, b))
    return 0 if before == after else 1 if (after < before) == (b.value > a.value) else -1


def _measure(span: Span, figure: Figure) -> _Measured | None:
    if (events := span.of(figure.whole)) <= 0:
        return None
    value, is_mean = span.per(figure.part, figure.whole), figure is _TOKENS
    variance = _token_variance(span, value) if is_mean else value * (1 - value)
    hours = [(x, n) for x, n in zip(span.hourly(figure.part), span.hourly(figure.whole), strict=True) if n]
    # How much more the hours differ than independent events would make them.
    scatter = sum((x - value * n) ** 2 for x, n in hours) / events * len(hours) / max(1, len(hours) - 1)
    clustering = max(MIN_CLUSTERING, scatter / variance if variance > 0 else 0)
    return _Measured(value, events, events / clustering, sqrt(variance) if is_mean else None)


def _token_variance(span: Span, mean: float) -> float:
    """Estimate the variance of one trace's tokens from the histogram, with a floor."""
    edges = dict(
        zip(map(str, TOKEN_BUCKETS), zip((0, *TOKEN_BUCKETS), TOKEN_BUCKETS, strict=False), strict=False)
    )
    (first, last), counts = span.ranges[0], []
    for (bound,), flow in span.timeline.hours.flows(Measure.TOKEN_BUCKET).items():
        counts.append((sum(edges.get(bound, (TOKEN_BUCKETS[-1],) * 2)) / 2, sum(flow[first:last])))
    events = sum(count for _, count in counts)
    centre = sum(middle * count for middle, count in counts) / events
    return max(sum(count * (middle - centre) ** 2 for middle, count in counts) / events, (mean / 10) ** 2)
