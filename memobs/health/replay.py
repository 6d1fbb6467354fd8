"""Running one check through time, hour by hour, to find where its episodes begin and end."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from memobs.clock import DAY, HOUR, hour_of
from memobs.health.check import Check, Limits, Trouble, Unsure, Verdict
from memobs.health.scene import Scene
from memobs.health.timeline import Timeline
from memobs.store.findings import Acceptance, Opening

PATIENCE = 3 * DAY
"""How long a finding stays open while its check cannot judge, as over a quiet weekend."""


@dataclass
class Episode:
    start: int
    since: int
    trouble: Trouble | None = None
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
        limits: Limits,
        timeline: Timeline,
        start: int,
        now: int,
        acceptances: Sequence[Acceptance] = (),
        opening: Opening | None = None,
        changes: Mapping[int, int] | None = None,
    ) -> None:
        self.check, self.limits, self.scene = check, limits, Scene(timeline, check.learns)
        self.episodes: list[Episode] = []
        self.open: Episode | None = None
        self.verdict: Verdict = Unsure("nothing has been recorded")
        self.just_changed = False
        """Whether a finding opened or ended in the running hour, and that has no moment yet."""
        self._first: Trouble | None = None
        self._changes = changes or {}
        scene, waiting = self.scene, sorted(acceptances, reverse=True)
        if opening is not None:
            while waiting and waiting[-1].at < opening.start:
                self._accept(waiting.pop())
            self._begin(Episode(opening.start, opening.since, seen_at=start))
        for at in range(max(hour_of(start), timeline.start) + HOUR, timeline.end + 1, HOUR):
            scene.at, scene.now = at, min(at, now)
            while waiting and waiting[-1].at <= scene.now:
                self._accept(waiting.pop())
            # Most of a quiet system's hours are idle, and judging them is most of the cost.
            idle = self.open is None and not check.fires_when_idle and not scene.has_traffic()
            if not idle or at == timeline.end:
                self.verdict = check.judge(scene, limits)
            if not idle:
                self._follow(self.verdict)

    def _follow(self, verdict: Verdict) -> None:
        now = self.scene.now
        if isinstance(verdict, Trouble):
            if self.open is None and verdict.fires:
                self._begin(Episode(self._moment(), verdict.since))
            if self.open is not None:
                self.open.trouble, self.open.seen_at = verdict, now
                self._first = self._first or verdict
        elif self.open is not None and (verdict is None or now - self.open.seen_at > PATIENCE):
            self._end(self.open, self._moment())
            self.scene.end_incident()

    def _moment(self) -> int:
        scene = self.scene
        noted = self._changes.get(scene.at - HOUR)
        self.just_changed = noted is None and scene.now < scene.at
        return min(noted or scene.now, scene.now)

    def _accept(self, acceptance: Acceptance) -> None:
        if self.open is not None:
            self._end(self.open, acceptance.at)
        self.scene.accept(*acceptance)

    def _begin(self, episode: Episode) -> None:
        self.open, self._first = episode, None
        self.episodes.append(episode)
        self.scene.trouble_since = episode.since

    def _end(self, episode: Episode, at: int) -> None:
        episode.end, episode.trouble, episode.seen_at = at, self._first, episode.start
        self.open = None
