"""The state of the checks. The alert rules fire on it, so they cannot disagree with ``memobs check``."""

from __future__ import annotations

from memobs.core.clock import SECOND
from memobs.export.catalogue import Samples, Snapshot, metric
from memobs.store import deploys

FIRING = "memobs_check_firing"
INCIDENT = "memobs_incident_start_timestamp_seconds"
CHECKED_AT = "memobs_checks_timestamp_seconds"
_DEPLOYS = 10


@metric(
    FIRING, "gauge", ["system", "check", "severity"], "1 while the check has an open finding.", has_past=True
)
def firing(snapshot: Snapshot) -> Samples:
    return [((s.system, s.check, s.severity), int(s.firing)) for s in snapshot.checks.statuses]


@metric(
    INCIDENT,
    "gauge",
    ["system", "incident", "severity", "cause", "segment", "deploy"],
    "When each open incident seems to have begun. The cause is the check that is likeliest to name it.",
)
def incidents(snapshot: Snapshot) -> Samples:
    for each in snapshot.checks.incidents:
        where = str(each.segment or ""), each.deploy.name if each.deploy else ""
        yield (each.system, each.id, each.severity, each.checks[0], *where), each.start // SECOND


@metric("memobs_check_judging", "gauge", ["system", "check"], "1 if the check has enough data to judge.")
def judging(snapshot: Snapshot) -> Samples:
    return [((s.system, s.check), int(s.reason is None)) for s in snapshot.checks.statuses]


@metric(CHECKED_AT, "gauge", [], "When the checks were last run.")
def checked_at(snapshot: Snapshot) -> Samples:
    return [((), (snapshot.judged_at or snapshot.now) // SECOND)]


@metric(
    "memobs_noop_baseline_ratio", "gauge", ["system"], "The baseline NOOP ratio, frozen while drift lasts."
)
def noop_baseline(snapshot: Snapshot) -> Samples:
    return [((system,), band.baseline) for system, band in snapshot.checks.bands("noop_drift").items()]


@metric(
    "memobs_noop_band_ratio",
    "gauge",
    ["system", "edge"],
    "The low and high edge of the range that the last day's NOOP ratio must leave to be called drift.",
)
def noop_band(snapshot: Snapshot) -> Samples:
    for system, band in snapshot.checks.bands("noop_drift").items():
        yield (system, "low"), band.low
        yield (system, "high"), band.high


@metric(
    "memobs_deploy_timestamp_seconds",
    "gauge",
    ["system", "name"],
    "When each of the last ten deploys was marked. An empty system means all of them.",
    has_past=True,
)
def deploy_times(snapshot: Snapshot) -> Samples:
    latest = deploys.deploys(snapshot.db, None, 0, snapshot.now + 1, _DEPLOYS)
    return {(deploy.system, deploy.name): deploy.at / SECOND for deploy in latest}.items()
