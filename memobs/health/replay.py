"""Running one check through time, hour by hour, to find where its episodes begin and end."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from memobs.core.clock import DAY, HOUR, hour_of
from memobs.core.tags import Segment
from memobs.health.check import Check, InsufficientData, Problem, Verdict
from memobs.health.context import MAX_BASELINE, CheckContext, Parent, Peers
from memobs.health.segments import Split, has_gone
from memobs.health.signals import cohorts
from memobs.health.timeline import Timeline
from memobs.store import Acceptance, Opening

GRACE_PERIOD = 3 * DAY
"""How long a finding stays open while its check cannot judge, as over a quiet weekend."""


@dataclass
class Episode:
    """One unbroken period in which a check had a finding."""

    start: int
    since: int
    problem: Problem | None = None
    """The check's latest verdict while the episode is open, and its first once it has ended."""
    seen_at: int = 0
    """The time of that verdict."""
    end: int | None = None


def key_of(check: str, segment: Segment | None) -> str:
    return f"{check} {segment}" if segment else check


class Replay:
    """The episodes of a check from *start* up to *now*. *opening* is the one last stored as open.

    Rollups show only the hour in which a finding opened or ended. The change is dated at the end of that
    hour, or at *now* if the hour is unfinished. *changes* holds more exact times, by hour, which were stored
    when the checks ran during that hour.
    """

    def __init__(
        self,
        check: Check,
        peers: Peers,
        timeline: Timeline,
        start: int,
        now: int,
        acceptances: Sequence[Acceptance] = (),
        opening: Opening | None = None,
        changes: Mapping[int, int] | None = None,
        parent: Parent | None = None,
    ) -> None:
        self.check, self.limits = check, peers.limits(check.name)
        self.context = CheckContext(timeline, check.learns, peers, parent)
        self.segment = timeline.segment and timeline.segment.segment
        self._start, self._silent_until = start, 0
        """An accepted state stays silent until it has been gone for four weeks."""
        self.episodes: list[Episode] = []
        self.open: Episode | None = None
        self.verdict: Verdict = InsufficientData("nothing has been recorded")
        self.just_changed = False
        """Whether a finding opened or ended in the unfinished hour, and no time is stored for that yet."""
        self._first: Problem | None = None
        self._changes = changes or {}
        context, waiting = self.context, sorted(acceptances, reverse=True)
        self._opened_at = opening.start if opening else 0
        if opening is not None and opening.start <= start:
            while waiting and waiting[-1].at < opening.start:
                self._accept(waiting.pop())
            self._begin(Episode(opening.start, opening.since, seen_at=start))
            self._silent_until = 0
        for at in range(max(hour_of(start), timeline.start) + HOUR, timeline.end + 1, HOUR):
            context.at, context.now = at, min(at, now)
            while waiting and waiting[-1].at <= context.now:
                self._accept(waiting.pop())
            # Most of a quiet system's hours are idle, and judging them is most of the cost.
            idle = self.open is None and (parent or not check.fires_when_idle) and not context.has_traffic()
            if not idle or (at == timeline.end and not parent):
                self.verdict = self._judge_segment() if parent else check.judge(context, self.limits)
            if not idle:
                self._apply(self.verdict)
            elif timeline.segment and at > timeline.segment.last_at:
                break
        if self.open is not None and timeline.end < timeline.whole.end:
            self._end(self.open, timeline.end)

    @property
    def key(self) -> str:
        """The name under which its state is stored."""
        return key_of(self.check.name, self.segment)

    def _judge_segment(self) -> Verdict:
        """Judge as for the whole, but open a finding only if the rest of the traffic is fine."""
        context, timeline = self.context, self.context.timeline
        if self.open is not None and not context.has_traffic() and has_gone(timeline, context.at):
            return None
        verdict = self.check.judge(context, self.limits)
        if self.open is not None or not isinstance(verdict, Problem) or not verdict.fires:
            return verdict
        assert timeline.segment
        if verdict.shift is None or (timeline.segment.one_owner and cohorts.ordinary(context).from_one_owner):
            return None
        split = Split(timeline, verdict.shift, verdict.since, context.at)
        usual = verdict.shift.usual
        return verdict if split.is_confined(usual) and not split.was_always_so(usual) else None

    def _apply(self, verdict: Verdict) -> None:
        """Open, extend or end an episode, according to *verdict*."""
        now = self.context.now
        if self.context.accepted_at < self._opened_at <= now:
            self._silent_until = 0  # It had lapsed by then, as a longer replay showed.
        if isinstance(verdict, Problem) and now < self._silent_until:
            self._silent_until = now + MAX_BASELINE
        elif isinstance(verdict, Problem):
            if self.open is None and verdict.fires:
                self._begin(Episode(self._time_of_change(), verdict.since))
            if self.open is not None:
                self.open.problem, self.open.seen_at = verdict, now
                self._first = self._first or verdict
        elif self.open is not None and (verdict is None or now - self.open.seen_at > GRACE_PERIOD):
            self._end(self.open, self._time_of_change())
            self.context.end_finding()

    def _time_of_change(self) -> int:
        context = self.context
        noted = self._changes.get(context.at - HOUR)
        self.just_changed = noted is None and context.now < context.at
        return min(noted or context.now, context.now)

    def _accept(self, acceptance: Acceptance) -> None:
        if self.open is not None:
            self._end(self.open, acceptance.at)
        self.context.accept(*acceptance)
        if self.check.optional:
            self._silent_until = max(acceptance.at, self._start) + MAX_BASELINE

    def _begin(self, episode: Episode) -> None:
        self.open, self._first = episode, None
        self.episodes.append(episode)
        self.context.problem_since = episode.since

    def _end(self, episode: Episode, at: int) -> None:
        episode.end, episode.problem, episode.seen_at = at, self._first, episode.start
        self.open = None
