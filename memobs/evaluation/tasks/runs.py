"""The results of a run, and their means."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from memobs.evaluation.common.intervals import Estimate, mean_of, share_of
from memobs.store import TaskResult, TaskRun

TITLES = {
    "success": "Success",
    "abstention": "Abstention",
    "f1": "F1",
    "fama": "FAMA",
    "tokens": "Tokens",
    "latency": "Latency",
}


class Summary(NamedTuple):
    questions: int
    judged: int
    errors: int
    estimates: dict[str, Estimate | None]

    @classmethod
    def of(cls, results: Sequence[TaskResult]) -> Summary:
        def known(name: str) -> list[float]:
            return [value for result in results if (value := getattr(result, name)) is not None]

        estimates = {
            "success": share_of(known("passed")),
            "abstention": share_of(known("abstained")),
            "f1": share_of(known("f1")),
            "fama": share_of(known("fama")),
            "tokens": mean_of(known("tokens")),
            "latency": mean_of(known("latency")),
        }
        return cls(len(results), len(known("passed")), sum(r.errored for r in results), estimates)

    @property
    def metrics(self) -> dict[str, float | None]:
        return {name: estimate.value if estimate else None for name, estimate in self.estimates.items()}


@dataclass(frozen=True)
class Run:
    about: TaskRun
    results: Sequence[TaskResult]

    @cached_property
    def summary(self) -> Summary:
        return Summary.of(self.results)

    @cached_property
    def by_category(self) -> dict[str, Summary]:
        groups: defaultdict[str, list[TaskResult]] = defaultdict(list)
        for result in self.results:
            groups[result.category].append(result)
        return {name: Summary.of(groups[name]) for name in sorted(groups)}

    @property
    def stages(self) -> dict[str, int]:
        return dict(Counter(result.stage for result in self.results if result.stage).most_common())
