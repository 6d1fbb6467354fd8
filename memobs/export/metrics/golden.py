"""Golden runs, beyond the hit rate and precision that are among the five curves."""

from __future__ import annotations

from memobs.core.clock import SECOND
from memobs.export.catalogue import Samples, Snapshot, metric
from memobs.store import golden_runs

_LABELS = ("system", "set")


@metric(
    "memobs_golden_last_success_timestamp_seconds",
    "gauge",
    _LABELS,
    "When a golden set last ran with no error.",
)
def last_success(snapshot: Snapshot) -> Samples:
    return [(labels, at / SECOND) for labels, at in golden_runs.last_complete_runs(snapshot.db).items()]


@metric(
    "memobs_golden_forbidden_ratio",
    "gauge",
    _LABELS,
    "Forbidden rate of the latest golden run.",
    has_past=True,
)
def forbidden(snapshot: Snapshot) -> Samples:
    return [((run.system, run.set_name), run.forbidden_rate) for run in snapshot.latest_golden]
