"""Running the checks and reporting their findings, for the terminal, the page, metrics and the webhook."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from memobs import clock, store
from memobs.clock import DAY, HOUR, hour_of
from memobs.config_file import Config
from memobs.errors import StoreError
from memobs.health import curves
from memobs.health.check import Band, InsufficientData, Problem, Severity, all_checks
from memobs.health.context import MAX_BASELINE, WEEK
from memobs.health.replay import GRACE_PERIOD, Episode, Replay
from memobs.health.thresholds import Thresholds
from memobs.health.timeline import Timeline
from memobs.store import (
    NO_SYSTEM,
    Database,
    Deploy,
    Example,
    Opening,
    deploys,
    examples,
    golden_runs,
    rollups,
)
from memobs.text.times import minute

_HORIZON = 6 * WEEK
"""How much history is replayed to judge the present. `remember` stores the start of older findings."""

_DEPLOY_LEAD = DAY
_REMEMBER_EVERY = DAY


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

    def as_json(self) -> dict[str, Any]:
        return {
            "check": self.check,
            "system": self.system,
            "severity": self.severity,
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
    return report


def episodes(db: Database, config: Config, start: int, now: int, system: str | None = None) -> Report:
    """Every finding open at some time from *start* to *now*, oldest first, each judged as of its time."""
    report = _report(db, config, start, now, system, with_examples=True)
    report.findings.sort(key=lambda finding: (finding.start, finding.severity))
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
            openings = {
                replay.check.name: Opening(replay.open.start, replay.open.since)
                for replay in _replays(db, thresholds, system, start, judged.until)
                if replay.open is not None
            }
        store.findings.save_openings(db, system, judged, openings)


def _report(
    db: Database, config: Config, start: int, now: int, only: str | None, with_examples: bool
) -> Report:
    report, thresholds = Report(), Thresholds(config)
    with db.reading():
        for system in (*(curves.systems(db) if only is None else [only]), NO_SYSTEM):
            for replay in _replays(db, thresholds, system, start, now):
                check, verdict = replay.check, replay.verdict
                found = [
                    _finding(replay, episode, episode.problem, with_examples)
                    for episode in replay.episodes
                    if episode.problem and (episode.end is None or episode.end > start)
                ]
                firing = any(finding.end is None for finding in found)
                reason = verdict.reason if isinstance(verdict, InsufficientData) and not firing else None
                report.findings += found
                report.just_changed += [(system, check.name)] * replay.just_changed
                band = check.band(replay.context, replay.limits) if check.band else None
                report.statuses.append(Status(check.name, system, check.severity, firing, reason, band))
    return report


def _replays(db: Database, thresholds: Thresholds, system: str, start: int, now: int) -> Iterator[Replay]:
    """Replay each enabled check of *system*, from six weeks before *start* up to *now*."""
    horizon = hour_of(start) - _HORIZON
    timeline = Timeline(db, system, horizon - MAX_BASELINE - WEEK, hour_of(now) + HOUR)
    openings = store.findings.openings(db, system, before=horizon)
    acceptances, changes = store.findings.acceptances(db, system), store.findings.changes(db, system, horizon)
    for check in all_checks():
        name, limits = check.name, thresholds.of(check, system)
        if check.per_system != (system != NO_SYSTEM) or not limits.enabled:
            continue
        accepted, changed = acceptances.get(name, ()), changes.get(name)
        replay = partial(Replay, check, limits, timeline, now=now, acceptances=accepted, changes=changed)
        # A check that does not learn needs the long replay only if it found a problem in the last few days.
        brief = None if check.learns or start < now else replay(now - GRACE_PERIOD - HOUR)
        if brief and not brief.open and not isinstance(brief.verdict, Problem):
            yield brief
        else:
            yield replay(horizon, opening=openings.get(name))


def _finding(replay: Replay, episode: Episode, problem: Problem, with_examples: bool) -> Finding:
    check, timeline = replay.check, replay.context.timeline
    shown: list[Example] = []
    if with_examples and problem.examples:
        sample, count = problem.examples
        span = timeline.span(episode.since, hour_of(episode.seen_at - 1) + HOUR)
        hour = span.latest(count) if count else span.end - HOUR
        shown = examples.find(timeline.db, sample, timeline.system, hour, hour + HOUR)
    elif with_examples and problem.runs:
        cases = golden_runs.worsened_cases(timeline.db, *problem.runs)
        shown = [Example(case=case) for case in cases[: examples.SHOWN]]
    marked = deploys.deploys(timeline.db, timeline.system, episode.since - _DEPLOY_LEAD, episode.start + 1)
    return Finding(
        check.name,
        timeline.system,
        check.severity,
        episode.start,
        episode.end,
        episode.since,
        f"Since {minute(episode.since)} UTC, {problem.what}.",
        problem.action or check.action,
        {name: _rounded(value) for name, value in problem.numbers.items()},
        shown,
        _likely_causes(marked, episode.since),
    )


def _likely_causes(marked: list[Deploy], since: int) -> list[Deploy]:
    """Pick the deploy nearest to the start of the problem, and up to two before it.

    A later one came when the problem was under way, and is more likely its rollback than its cause.
    """
    nearest = min(marked, key=lambda deploy: abs(deploy.at - since), default=None)
    return [deploy for deploy in reversed(marked) if nearest and deploy.at <= nearest.at][:3]


def _rounded(value: Any) -> Any:
    if not isinstance(value, float):
        return value
    return int(value) if value.is_integer() else round(value, 4)
