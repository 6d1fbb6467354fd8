"""Metrics of the latest golden runs, whole and by category, and of the latest task runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import partial

from memobs.core import clock
from memobs.core.clock import SECOND
from memobs.export.catalogue import Samples, Snapshot, metric
from memobs.store import OVERFLOW, UNLABELLED, CategorySums, golden_runs, task_runs

_BY_SET = ("system", "set")

MAX_CATEGORIES = 24
"""Per set. Smaller categories share `OVERFLOW`, so series stay bounded."""

_BY_CATEGORY = ("system", "set", "category")

_BY_SUITE = ("system", "suite")
_TASK_MEANS = {
    "memobs_task_success_ratio": ("success", "Share of judged questions that passed"),
    "memobs_task_abstention_ratio": ("abstention", "Share of expected refusals that were given"),
    "memobs_task_f1_ratio": ("f1", "Mean token F1"),
    "memobs_task_fama_ratio": ("fama", "Mean forgetting-aware accuracy"),
    "memobs_task_tokens": ("tokens", "Mean tokens per question"),
    "memobs_task_recall_seconds": ("latency", "Mean time that a recall took"),
    "memobs_task_errors": ("errors", "Questions that ended in an error"),
}


@metric("memobs_golden_hit_ratio", "gauge", _BY_SET, "Hit rate of the latest golden run.", has_past=True)
def golden_hit(snapshot: Snapshot) -> Samples:
    return [((run.system, run.set_name), run.hit_rate) for run in snapshot.latest_golden]


@metric(
    "memobs_golden_precision_ratio",
    "gauge",
    _BY_SET,
    "Precision of the latest golden run.",
    has_past=True,
)
def golden_precision(snapshot: Snapshot) -> Samples:
    return [((run.system, run.set_name), run.precision) for run in snapshot.latest_golden]


@metric(
    "memobs_golden_last_success_timestamp_seconds",
    "gauge",
    _BY_SET,
    "When a golden set last ran with no error.",
)
def golden_last_success(snapshot: Snapshot) -> Samples:
    return [(labels, at / SECOND) for labels, at in golden_runs.last_complete_runs(snapshot.db).items()]


@metric(
    "memobs_golden_forbidden_ratio",
    "gauge",
    _BY_SET,
    "Forbidden rate of the latest golden run.",
    has_past=True,
)
def golden_forbidden(snapshot: Snapshot) -> Samples:
    return [((run.system, run.set_name), run.forbidden_rate) for run in snapshot.latest_golden]


@metric(
    "memobs_golden_category_hit_ratio",
    "gauge",
    _BY_CATEGORY,
    "Hit rate of the latest run, by category.",
    has_past=True,
)
def category_hit(snapshot: Snapshot) -> Samples:
    return _category_means(snapshot, lambda sums: sums.hits)


@metric(
    "memobs_golden_category_precision_ratio",
    "gauge",
    _BY_CATEGORY,
    "Precision of the latest run, by category.",
    has_past=True,
)
def category_precision(snapshot: Snapshot) -> Samples:
    return _category_means(snapshot, lambda sums: sums.precision)


def _category_means(snapshot: Snapshot, amount: Callable[[CategorySums], float]) -> Samples:
    for run in snapshot.latest_golden:
        scored, amounts = Counter[str](), dict[str, float]()
        for rank, sums in enumerate(golden_runs.by_category(snapshot.db, run.run_id)):
            name = (sums.category or UNLABELLED) if rank < MAX_CATEGORIES else OVERFLOW
            scored[name] += sums.scored
            amounts[name] = amounts.get(name, 0) + amount(sums)
        yield from (((run.system, run.set_name, name), amounts[name] / scored[name]) for name in scored)


def _task_mean(name: str, snapshot: Snapshot) -> Samples:
    return [((run.system, run.suite), getattr(run, name)) for run in task_runs.latest_runs(snapshot.db)]


for _name, (_field, _help) in _TASK_MEANS.items():
    metric(_name, "gauge", _BY_SUITE, f"{_help}, in the latest task run.")(partial(_task_mean, _field))


@metric("memobs_task_failures", "gauge", [*_BY_SUITE, "stage"], "Failures of the latest task run, by stage.")
def task_failures(snapshot: Snapshot) -> Samples:
    for run in task_runs.latest_runs(snapshot.db):
        for stage, count in sorted(task_runs.failures_by_stage(snapshot.db, run.run_id).items()):
            yield (run.system, run.suite, stage), count


@metric("memobs_task_last_run_timestamp_seconds", "gauge", _BY_SUITE, "When the latest task run finished.")
def task_last_run(snapshot: Snapshot) -> Samples:
    for run in task_runs.latest_runs(snapshot.db):
        yield (run.system, run.suite), run.finished_at and run.finished_at / clock.SECOND
