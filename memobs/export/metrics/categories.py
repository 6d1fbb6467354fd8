"""The latest golden runs, by the category of their cases."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from memobs.export.catalogue import Samples, Snapshot, metric
from memobs.store import OVERFLOW, UNLABELLED, CategorySums, golden_runs

MAX_CATEGORIES = 24
"""Per set. Smaller categories share `OVERFLOW`, so series stay bounded."""

_LABELS = ("system", "set", "category")


@metric(
    "memobs_golden_category_hit_ratio",
    "gauge",
    _LABELS,
    "Hit rate of the latest run, by category.",
    has_past=True,
)
def hit(snapshot: Snapshot) -> Samples:
    return _means(snapshot, lambda sums: sums.hits)


@metric(
    "memobs_golden_category_precision_ratio",
    "gauge",
    _LABELS,
    "Precision of the latest run, by category.",
    has_past=True,
)
def precision(snapshot: Snapshot) -> Samples:
    return _means(snapshot, lambda sums: sums.precision)


def _means(snapshot: Snapshot, amount: Callable[[CategorySums], float]) -> Samples:
    for run in snapshot.latest_golden:
        scored, amounts = Counter[str](), dict[str, float]()
        for rank, sums in enumerate(golden_runs.by_category(snapshot.db, run.run_id)):
            name = (sums.category or UNLABELLED) if rank < MAX_CATEGORIES else OVERFLOW
            scored[name] += sums.scored
            amounts[name] = amounts.get(name, 0) + amount(sums)
        yield from (((run.system, run.set_name, name), amounts[name] / scored[name]) for name in scored)
