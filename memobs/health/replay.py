"""Running one check through time, hour by hour, to find where its episodes begin and end."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from memobs.clock import DAY, HOUR, hour_of
from memobs.health.check import Check, CheckLimits, InsufficientData, Problem, Verdict
from memobs.health.context import CheckContext
from memobs.health.timeline import Timeline
from memobs.store import Acceptance, Opening

GRACE_PERIOD = 3 * DAY
"""How long a finding stays open while its check cannot judge, as over a quiet weekend."""


@dataclass
class Episode:
    start: int
    since: int
    problem: Problem | None = None
    """What the check said last; or first, once the episode has ended."""
    seen_at: int = 0
    """When it said so."""
    end: int | None = None


class Replay:
    """The episodes of a check from *start* up to *now*. *opening* is one that was open at the start.

    Rollups say only in which hour a finding opened or ended, which is then dated by that hour's end, or by
    *now* while the hour runs. *changes* gives the moment for the hours in which someone was watching.
    """

    def __init__(
        self,
        check: Check,
        limits: CheckLimits,
        timeline: Timeline,
        start: int,
        now: int,
        acceptances: Sequence[Acceptance] = (),
        opening: Opening | None = None,
        changes: Mapping[int, int] | None = None,
    ) -> None:
        self.check, self.limits, self.context = check, limits, CheckContext(timeline, check.learns)
        self.episodes: list[Episode] = []
        self.open: Episode | None = None
        self.verdict: Verdict = InsufficientData("nothing has been recorded")
        self.just_changed = False
        """Whether a finding opened or ended in the running hour, and that has no moment yet."""
        self._first: Problem | None = None
        self._changes = changes or {}
        context, waiting = self.context, sorted(acceptances, reverse=True)
        if opening is not None:
            while waiting and waiting[-1].at < opening.start:
                self._accept(waiting.pop())
            self._begin(Episode(opening.start, opening.since, seen_at=start))
        for at in range(max(hour_of(start), timeline.start) + HOUR, timeline.end + 1, HOUR):
            context.at, context.now = at, min(at, now)
            while waiting and waiting[-1].at <= context.now:
                self._accept(waiting.pop())
            # Most of a quiet system's hours are idle, and judging them is most of the cost.
            idle = self.open is None and not check.fires_when_idle and not context.has_traffic()
            if not idle or at == timeline.end:
                self.verdict = check.judge(context, limits)
            if not idle:
                self._follow(self.verdict)

    def _follow(self, verdict: Verdict) -> None:
        now = self.context.now
        if isinstance(verdict, Problem):
            if self.open is None and verdict.fires:
                self._begin(Episode(self._moment(), verdict.since))
            if self.open is not None:
                self.open.problem, self.open.seen_at = verdict, now
                self._first = self._first or verdict
        elif self.open is not None and (verdict is None or now - self.open.seen_at > GRACE_PERIOD):
            self._end(self.open, self._moment())
            self.context.end_incident()

    def _moment(self) -> int:
        context = self.context
        noted = self._changes.get(context.at - HOUR)
        self.just_changed = noted is None and context.now < context.at
        return min(noted or context.now, context.now)

    def _accept(self, acceptance: Acceptance) -> None:
        if self.open is not None:
            self._end(self.open, acceptance.at)
        self.context.accept(*acceptance)

    def _begin(self, episode: Episode) -> None:
        self.open, self._first = episode, None
        self.episodes.append(episode)
        self.context.problem_since = episode.since

    def _end(self, episode: Episode, at: int) -> None:
        episode.end, episode.problem, episode.seen_at = at, self._first, episode.start
        self.open = None
