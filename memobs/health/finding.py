"""A finding, and how one is made from the episodes of a check."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from memobs.core import clock
from memobs.core.clock import DAY, HOUR, hour_of
from memobs.core.tags import RELEASE, SCRIPT, Segment
from memobs.health import segments
from memobs.health.check import Problem, Severity
from memobs.health.replay import Episode, Replay
from memobs.health.segments import Split
from memobs.store import Deploy, Example, deploys, examples, golden_runs
from memobs.text.times import minute

_DEPLOY_LEAD = DAY


@dataclass(frozen=True)
class Finding:
    """One period during which one check fires. It holds ids and numbers, and no text or owner."""

    check: str
    system: str
    """Empty if it is about memobs itself."""
    severity: Severity
    start: int
    """When the check first fired."""
    end: int | None
    since: int
    """The hour in which the problem seems to have begun."""
    summary: str
    action: str
    numbers: dict[str, Any]
    examples: list[Example]
    deploys: list[Deploy]
    """Those that may have caused it, the likeliest first."""
    segment: Segment | None = None
    """The part of the traffic in which it lies, if it is not everywhere."""
    keys: tuple[str, ...] = ()
    """The names under which its check's state is stored, for the whole and for each segment that fired."""

    def as_json(self) -> dict[str, Any]:
        return {
            "check": self.check,
            "system": self.system,
            "severity": self.severity,
            "segment": self.segment and dict([self.segment]),
            "start": clock.to_iso(self.start),
            "end": None if self.end is None else clock.to_iso(self.end),
            "summary": self.summary,
            "action": self.action,
            "evidence": {
                "since": clock.to_iso(self.since),
                **self.numbers,
                "examples": [example._asdict() for example in self.examples],
                "deploys": [{"at": clock.to_iso(d.at), "name": d.name} for d in self.deploys],
            },
        }


class _Sighting(NamedTuple):
    """One episode of a check, on the whole or on a segment."""

    replay: Replay
    episode: Episode
    problem: Problem

    @property
    def until(self) -> int:
        """The end of the hour of its verdict."""
        return hour_of(self.episode.seen_at - 1) + HOUR

    def strength(self) -> float:
        shift = self.problem.shift
        if not self.replay.segment or not shift:
            return 0
        return Split(self.replay.context.timeline, shift, self.episode.since, self.until).strength(
            shift.usual
        )

    def is_same_as(self, other: _Sighting) -> bool:
        """Whether two episodes are one fault, seen in the whole and a segment, or by two different tags."""
        a, b, ours, theirs = self.episode, other.episode, self.replay.segment, other.replay.segment
        if (
            (ours and ours.name) == (theirs and theirs.name)
            or a.start > (b.end or a.start)
            or b.start > (a.end or b.start)
        ):
            return False
        if max(a.since, b.since) <= min(a.start, b.start) and abs(a.since - b.since) <= 2 * DAY:
            return True
        # A bad canary that is rolled out moves the whole long after it was found.
        first, then = (self, other) if a.start <= b.start else (other, self)
        shift, timeline = then.problem.shift, first.replay.context.timeline
        if shift is None or then.replay.segment or not first.replay.segment:
            return False
        return Split(timeline, shift, then.episode.since, then.until).holds_most(shift.usual)


def findings_of(replays: Sequence[Replay], ended_after: int, examples_after: int | None) -> list[Finding]:
    """Make the findings of one check from its replays. Those open after *examples_after* get examples."""
    faults: list[list[_Sighting]] = []
    sightings = [_Sighting(r, e, e.problem) for r in replays for e in r.episodes if e.problem]
    for sighting in sorted(sightings, key=lambda each: each.episode.start):
        same = next((fault for fault in faults if any(map(sighting.is_same_as, fault))), None)
        if same is None:
            faults.append([sighting])
        else:
            same.append(sighting)
    ends = [
        None if any(s.episode.end is None for s in f) else max(s.episode.end or 0 for s in f) for f in faults
    ]
    return [
        _finding(fault, end, examples_after is not None and (end is None or end > examples_after))
        for fault, end in zip(faults, ends, strict=True)
        if end is None or end > ended_after
    ]


def _finding(fault: list[_Sighting], end: int | None, with_examples: bool) -> Finding:
    lead = max(fault, key=lambda sighting: (sighting.episode.end is None, sighting.strength()))
    (replay, episode, problem), start = lead, fault[0].episode.start
    timeline, since = replay.context.timeline, min(episode.since, start)
    confined = replay.segment
    if confined is None and problem.shift:
        confined = segments.locate(timeline, problem.shift, since, lead.until)
    marked = deploys.deploys(timeline.db, timeline.system, since - _DEPLOY_LEAD, start + 1)
    return Finding(
        replay.check.name,
        timeline.system,
        replay.check.severity,
        start,
        end,
        since,
        f"Since {minute(since)} UTC, "
        f"{problem.what}{f', only {segments.describe(confined)}' if confined else ''}.",
        problem.action or replay.check.action,
        {name: _rounded(value) for name, value in problem.numbers.items()},
        _examples(lead, confined) if with_examples else [],
        _its_release(marked, confined) or _likely_causes(marked, lead, since, start),
        confined or problem.segment,
        tuple(sighting.replay.key for sighting in fault),
    )


def _examples(lead: _Sighting, segment: Segment | None) -> list[Example]:
    problem, timeline = lead.problem, lead.replay.context.timeline
    if problem.examples:
        sample, count = problem.examples
        span = timeline.span(lead.episode.since, lead.until)
        part = next((p for p in timeline.whole.parts if p.segment and p.segment.segment == segment), timeline)
        hour = (
            (span.on(part) if span.on(part).of(count) else span).latest(count) if count else span.end - HOUR
        )
        tags = (segment,) if segment and segment.name != SCRIPT else ()
        return examples.find(timeline.db, sample, timeline.system, hour, hour + HOUR, tags)
    cases = golden_runs.worsened_cases(timeline.db, *problem.runs) if problem.runs else []
    return [Example(case=case) for case in cases[: examples.SHOWN]]


def _its_release(marked: list[Deploy], segment: Segment | None) -> list[Deploy]:
    return [deploy for deploy in marked if segment == (RELEASE, deploy.name)]


def _likely_causes(marked: list[Deploy], lead: _Sighting, since: int, start: int) -> list[Deploy]:
    """Pick the deploy nearest to the hour in which the problem began, and up to two before it.

    A later one came when the problem was under way, and is more likely its rollback than its cause.
    """
    within = [deploy for deploy in marked if since <= deploy.at < since + HOUR]
    if start <= since + HOUR and (sample := lead.problem.examples):
        # It was found within that hour, so a later deploy of the hour may be the rollback already.
        timeline = lead.replay.context.timeline
        within[1:] = [
            d
            for d in within[1:]
            if not examples.find(timeline.db, sample[0], timeline.system, since, d.at, ())
        ]
    nearest = within[-1] if within else min(marked, key=lambda d: abs(d.at - since - HOUR // 2), default=None)
    return [deploy for deploy in reversed(marked) if nearest and deploy.at <= nearest.at][:3]


def _rounded(value: Any) -> Any:
    if not isinstance(value, float):
        return value
    return int(value) if value.is_integer() else round(value, 4)
