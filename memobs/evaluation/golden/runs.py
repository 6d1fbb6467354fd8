"""The results of running a set, and their means."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from memobs.evaluation.common.intervals import Estimate, mean_of, percentile, share_of
from memobs.evaluation.golden.cases import Case, GoldenSet
from memobs.evaluation.golden.scores import Judged, Scores

UNCATEGORISED = "uncategorised"

TITLES = {
    "hit_rate": "Hit rate",
    "precision": "Precision",
    "recall": "Recall",
    "mrr": "MRR",
    "ndcg": "nDCG",
    "hit_rate_at_1": "Hit rate at 1",
    "forbidden_rate": "Forbidden rate",
    "tokens": "Tokens",
    "latency": "Latency",
}
"""Every metric, in the order in which they are shown."""


@dataclass(frozen=True)
class Result:
    case: Case
    returned: Sequence[Judged] = ()
    scores: Scores | None = None
    """None if the case expects nothing, or the target failed."""
    tokens: int | None = None
    latency: float | None = None
    error: str | None = None

    @property
    def rank(self) -> int | None:
        return next((item.rank for item in self.returned if item.relevant), None)

    @property
    def forbidden(self) -> bool:
        return any(item.forbidden for item in self.returned)

    @property
    def missed(self) -> bool:
        return self.scores is not None and self.rank is None

    @property
    def passed(self) -> bool:
        return self.failure is None

    @property
    def failure(self) -> str | None:
        if self.error is not None:
            return self.error
        if self.forbidden:
            return f"a forbidden memory came back at rank {min(i.rank for i in self.returned if i.forbidden)}"
        if self.missed:
            return "no expected memory came back" if self.returned else "nothing came back"
        if self.returned and not self.case.expects and not self.case.forbids:
            return f"nothing should come back, and {len(self.returned)} did"
        return None


class Summary(NamedTuple):
    cases: int
    errors: int
    scored: int
    """Cases in the means: those that expect something and did not fail."""
    expect_nothing: int
    expect_nothing_passed: int
    estimates: dict[str, Estimate | None]
    latency_p95: float | None

    @classmethod
    def of(cls, results: Sequence[Result]) -> Summary:
        answered = [result for result in results if result.error is None]
        scores = [result.scores for result in answered if result.scores is not None]
        negative = [result.passed for result in answered if result.scores is None]
        latencies = [result.latency for result in answered if result.latency is not None]
        estimates = {name: share_of([getattr(one, name) for one in scores]) for name in Scores._fields} | {
            "forbidden_rate": share_of([result.forbidden for result in answered]),
            "tokens": mean_of([result.tokens for result in answered if result.tokens is not None]),
            "latency": mean_of(latencies),
        }
        counts = len(results), len(results) - len(answered), len(scores), len(negative), sum(negative)
        return cls(*counts, estimates, percentile(latencies, 0.95))

    @property
    def metrics(self) -> dict[str, float | None]:
        return {name: estimate.value if estimate else None for name, estimate in self.estimates.items()}


@dataclass(frozen=True)
class Run:
    golden_set: GoldenSet
    k: int
    results: Sequence[Result]
    counter: str
    """What counted the tokens."""

    @cached_property
    def by_id(self) -> dict[str, Result]:
        return {result.case.id: result for result in self.results}

    @cached_property
    def summary(self) -> Summary:
        return Summary.of(self.results)

    @cached_property
    def by_category(self) -> dict[str, Summary]:
        groups: defaultdict[str, list[Result]] = defaultdict(list)
        for result in self.results:
            groups[result.case.category or UNCATEGORISED].append(result)
        return {name: Summary.of(groups[name]) for name in sorted(groups)}
