"""The results of a golden run or a task run, summed up as a whole and by category."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from memobs.health.intervals import Estimate

UNCATEGORISED = "uncategorised"

TITLES = {
    "hit_rate": "Hit rate",
    "precision": "Precision",
    "recall": "Recall",
    "mrr": "MRR",
    "ndcg": "nDCG",
    "hit_rate_at_1": "Hit rate at 1",
    "forbidden_rate": "Forbidden rate",
    "success": "Success",
    "abstention": "Abstention",
    "f1": "F1",
    "fama": "FAMA",
    "fama_proxy": "FAMA proxy",
    "tokens": "Tokens",
    "latency": "Latency",
}


class Summary(NamedTuple):
    total: int
    scored: int
    """The results that count in the means."""
    errors: int
    estimates: dict[str, Estimate | None]
    """Each metric's mean, in the order in which they are shown."""
    counts: dict[str, Any]
    """What the JSON report gives beside the means, under its keys."""

    @property
    def metrics(self) -> dict[str, float | None]:
        return {name: estimate.value if estimate else None for name, estimate in self.estimates.items()}

    def details_as_json(self) -> dict[str, Any]:
        intervals = {
            name: e and {"low": e.low, "high": e.high, "n": e.n} for name, e in self.estimates.items()
        }
        return {**self.counts, "intervals": intervals}


class Categorised(Protocol):
    @property
    def category(self) -> str: ...


R = TypeVar("R", bound=Categorised)


class Run(ABC, Generic[R]):
    results: Sequence[R]

    @abstractmethod
    def summarise(self, results: Sequence[R]) -> Summary: ...

    @cached_property
    def summary(self) -> Summary:
        return self.summarise(self.results)

    @cached_property
    def by_category(self) -> dict[str, Summary]:
        groups: defaultdict[str, list[R]] = defaultdict(list)
        for result in self.results:
            groups[result.category].append(result)
        return {name: self.summarise(groups[name]) for name in sorted(groups)}

    def means_as_json(self) -> dict[str, Any]:
        by_category = {name: one.metrics | one.details_as_json() for name, one in self.by_category.items()}
        return {"metrics": self.summary.metrics, **self.summary.details_as_json(), "by_category": by_category}
