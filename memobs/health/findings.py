"""Running the checks and reporting their findings, for the terminal, the page, metrics and the webhook."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from memobs import store
from memobs.core.clock import DAY, HOUR, hour_of
from memobs.core.errors import StoreError
from memobs.files.config_file import Config
from memobs.health import curves, incidents
from memobs.health.check import Band, Check, InsufficientData, Problem, Severity, all_checks
from memobs.health.context import MAX_BASELINE, WEEK, Parent, Peers
from memobs.health.finding import Finding, findings_of
from memobs.health.incidents import LINKED_FOR, Incident
from memobs.health.replay import GRACE_PERIOD, Replay, key_of
from memobs.health.thresholds import Thresholds
from memobs.health.timeline import Count, Timeline
from memobs.store import NO_SYSTEM, Database, Measure, Opening, rollups

_ONLY_WATCHED = Count(Measure.ONLY_WATCHED)
_HORIZON = 6 * WEEK
"""How much history is replayed to judge the present. `save_open` stores the start of older findings."""

_MIN_IN_SEGMENT = 20
_STREAMS = (Count(Measure.DECISIONS), Count(Measure.TRACES), Count(Measure.OUTCOMES))
_REMEMBER_EVERY = DAY


class Status(NamedTuple):
    """The state of one check on one system."""

    check: str
    system: str
    severity: Severity
    firing: bool
    reason: str | None
    """Why the check cannot judge, if it cannot."""
    band: Band | None = None


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list)
    statuses: list[Status] = field(default_factory=list)
    """Every enabled check on every system, as of the report's end."""
    incidents: list[Incident] = field(default_factory=list)
    """The same findings, grouped by cause."""
    just_changed: list[tuple[str, str]] = field(default_factory=list)
    """The systems and checks whose finding opened or ended at the report's very end."""

    @property
    def unjudged(self) -> list[Status]:
        return [status for status in self.statuses if status.reason is not None]

    def bands(self, check: str) -> dict[str, Band]:
        """Give the check's band for each system that has one."""
        return {s.system: s.band for s in self.statuses if s.check == check and s.band}


def current(
    db: Database, config: Config, now: int, system: str | None = None, *, with_examples: bool = True
) -> Report:
    """Report the findings open at *now*, critical ones first. The cost does not grow with history."""
    report = _report(db, config, now, now, system, with_examples)
    report.findings.sort(key=lambda finding: (finding.severity, finding.start))
    report.incidents.sort(key=lambda incident: (incident.severity, incident.start))
    return report


def episodes(
    db: Database,
    config: Config,
    start: int,
    now: int,
    system: str | None = None,
    *,
    with_examples: bool = True,
) -> Report:
    """Every finding open at some time from *start* to *now*, oldest first, each judged as of its time."""
    report = _report(db, config, start, now, system, with_examples)
    report.findings.sort(key=lambda finding: (finding.start, finding.severity))
    report.incidents.sort(key=lambda incident: incident.start)
    return report


def note_changes(db: Database, report: Report, now: int) -> None:
    """Store *now* as the time of the findings that have just opened or ended, so that they keep it."""
    if report.just_changed:
        with suppress(StoreError):  # A database that this user may only read can still be checked.
            store.findings.save_changes(db, report.just_changed, now)


def save_open(db: Database, config: Config, now: int) -> None:
    """Store when each open finding began, so that one that outlasts the horizon keeps its baseline.

    The first call replays the whole history, and so does the first after older history is imported.
    """
    thresholds = Thresholds(config)
    for system in (*curves.systems(db), NO_SYSTEM):
        with db.reading():
            # Stop where the data ends, since an import may yet add later hours.
            _, last_hour = rollups.active_hours(db, system, now) or (now, now)
            judged = store.JudgedPeriod(rollups.first_hour(db, system, now), min(now, last_hour + HOUR))
            before = store.findings.judged(db, system)
            start = before.until if before and before.since <= judged.since and before.until <= now else 0
            if judged.until - start < _REMEMBER_EVERY:
                continue
            replays = list(chain(*_Judge(db, thresholds, system, start, judged.until).replay_all()))
        for replay in replays:
            _relearn_after_long_findings(db, system, replay, start)
        openings = {r.key: Opening(r.open.start, r.open.since) for r in replays if r.open is not None}
        store.findings.save_openings(db, system, judged, openings)


def _relearn_after_long_findings(db: Database, system: str, replay: Replay, start: int) -> None:
    """Begin a new baseline where a long fault ended. Past the horizon, its hours would count as normal."""
    for episode in replay.episodes if replay.check.learns and not replay.check.optional else ():
        end = episode.end or 0
        if end > max(start, episode.since + MAX_BASELINE / 2, replay.context.accepted_at):
            store.findings.accept(db, system, replay.key, store.Acceptance(end, end))


def _report(
    db: Database, config: Config, start: int, now: int, only: str | None, with_examples: bool
) -> Report:
    report, thresholds = Report(), Thresholds(config)
    with db.reading():
        for system in (*(curves.systems(db) if only is None else [only]), NO_SYSTEM):
            found: list[Finding] = []
            for replays in _Judge(db, thresholds, system, start, now).replay_all():
                its = findings_of(replays, start - LINKED_FOR, start if with_examples else None)
                found += its
                report.statuses.append(_status(replays[0], any(finding.end is None for finding in its)))
                report.just_changed += [(system, replay.key) for replay in replays if replay.just_changed]
            report.findings += [finding for finding in found if finding.end is None or finding.end > start]
            report.incidents += incidents.group(found, start)
    return report


def _status(replay: Replay, firing: bool) -> Status:
    check, verdict = replay.check, replay.verdict
    reason = verdict.reason if isinstance(verdict, InsufficientData) and not firing else None
    band = check.band(replay.context, replay.limits) if check.band else None
    return Status(check.name, replay.context.timeline.system, check.severity, firing, reason, band)


class _Judge:
    """Replays the checks of one system, from six weeks before *start* up to *now*."""

    def __init__(self, db: Database, thresholds: Thresholds, system: str, start: int, now: int) -> None:
        self._start, self._now, self._horizon = start, now, hour_of(start) - _HORIZON
        self._timeline = Timeline(db, system, self._horizon - MAX_BASELINE - WEEK, hour_of(now) + HOUR)
        self._openings = store.findings.openings(db, system)
        self._acceptances = store.findings.acceptances(db, system)
        self._changes = store.findings.changes(db, system, self._horizon)
        limits = {check.name: thresholds.of(check, system) for check in all_checks()}
        self._peers = Peers(limits.__getitem__, self._accepted_at)
        self._checks = [
            c for c in all_checks() if c.per_system == (system != NO_SYSTEM) and limits[c.name].enabled
        ]
        if self._timeline.level(_ONLY_WATCHED, self._timeline.end) > 0:
            self._checks = [check for check in self._checks if check.on_files]

    def replay_all(self) -> list[list[Replay]]:
        """Give the replays of each enabled check: that of the whole, then those of its segments."""
        found = [self._replays(check, briefly=self._start == self._now) for check in self._checks]
        if self._start == self._now and any(replay.open for replays in found for replay in replays):
            # An open finding may belong to an incident whose other findings have ended.
            return [
                replays if replays[0].check.learns else self._replays(replays[0].check, briefly=False)
                for replays in found
            ]
        return found

    def _replays(self, check: Check, briefly: bool) -> list[Replay]:
        whole = self._replay(check, self._timeline, briefly)
        parts = self._parts(check)
        findings = [(episode.since, episode.end or self._timeline.end) for episode in whole.episodes]
        beside = _Overlaps(parts)
        replays = (self._replay(check, part, briefly, Parent(findings, beside.of(part))) for part in parts)
        return [whole, *(replay for replay in replays if replay.episodes or replay.just_changed)]

    def _parts(self, check: Check) -> list[Timeline]:
        """Pick the segments that have been in use lately, and in which the check could fire."""
        return [
            part
            for part in (self._timeline.parts if check.by_segment else ())
            if part.segment
            and part.segment.last_at > self._start - LINKED_FOR - WEEK
            and part.derived(_is_only_a_part, part)
            and any(part.running(count)[-1] >= _MIN_IN_SEGMENT for count in check.by_segment)
        ]

    def _replay(
        self, check: Check, timeline: Timeline, briefly: bool, parent: Parent | None = None
    ) -> Replay:
        key = key_of(check.name, timeline.segment and timeline.segment.segment)
        accepted = [each for name in {key, check.name} for each in self._acceptances.get(name, ())]

        def since(start: int, opening: Opening | None = None) -> Replay:
            changes = self._changes.get(key)
            return Replay(check, self._peers, timeline, start, self._now, accepted, opening, changes, parent)

        # A check that does not learn needs the long replay only if it found a problem in the last few days.
        brief = since(self._now - GRACE_PERIOD - HOUR) if briefly and not check.learns else None
        if brief and not brief.open and not isinstance(brief.verdict, Problem):
            return brief
        return since(self._horizon, self._openings.get(key))

    def _accepted_at(self, check: str) -> int | None:
        return min((acceptance.at for acceptance in self._acceptances.get(check, ())), default=None)


def _is_only_a_part(part: Timeline) -> bool:
    """Whether there has been other traffic of the same kind. If not, judging the whole is enough."""
    own = part.span(part.start, part.end)
    return any(0 < own.of(count) <= own.on(part.whole).of(count) - _MIN_IN_SEGMENT for count in _STREAMS)


class _Overlaps:
    def __init__(self, parts: list[Timeline]) -> None:
        seen = [part.segment for part in parts if part.segment]
        self._firsts, self._lasts = sorted(s.first_at for s in seen), sorted(s.last_at for s in seen)

    def of(self, part: Timeline) -> int:
        """Count the segments that were in use on the day when *part* last was."""
        assert part.segment
        day = part.segment.last_at
        return bisect_right(self._firsts, day) - bisect_left(self._lasts, day - DAY)
