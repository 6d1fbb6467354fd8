"""The latest run of each suite of task scenarios."""

from __future__ import annotations

from functools import partial

from memobs.core import clock
from memobs.export.catalogue import Samples, Snapshot, metric
from memobs.store import task_runs

_LABELS = ("system", "suite")
_MEANS = {
    "memobs_task_success_ratio": ("success", "Share of judged questions that passed"),
    "memobs_task_abstention_ratio": ("abstention", "Share of expected refusals that were given"),
    "memobs_task_f1_ratio": ("f1", "Mean token F1"),
    "memobs_task_fama_ratio": ("fama", "Mean forgetting-aware accuracy"),
    "memobs_task_tokens": ("tokens", "Mean tokens per question"),
    "memobs_task_recall_seconds": ("latency", "Mean time that a recall took"),
    "memobs_task_errors": ("errors", "Questions that ended in an error"),
}


def _column(name: str, snapshot: Snapshot) -> Samples:
    return [((run.system, run.suite), getattr(run, name)) for run in task_runs.latest_runs(snapshot.db)]


for _name, (_field, _help) in _MEANS.items():
    metric(_name, "gauge", _LABELS, f"{_help}, in the latest task run.")(partial(_column, _field))


@metric("memobs_task_failures", "gauge", [*_LABELS, "stage"], "Failures of the latest task run, by stage.")
def failures(snapshot: Snapshot) -> Samples:
    for run in task_runs.latest_runs(snapshot.db):
        for stage, count in sorted(task_runs.failures_by_stage(snapshot.db, run.run_id).items()):
            yield (run.system, run.suite, stage), count


@metric("memobs_task_last_run_timestamp_seconds", "gauge", _LABELS, "When the latest task run finished.")
def last_run(snapshot: Snapshot) -> Samples:
    for run in task_runs.latest_runs(snapshot.db):
        yield (run.system, run.suite), run.finished_at and run.finished_at / clock.SECOND
