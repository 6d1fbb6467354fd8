"""The results of running a set, and their means."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from memobs.gates.runs import UNCATEGORISED, Run, Summary
from memobs.golden.cases import Case, GoldenSet
from memobs.golden.scores import JudgedHit, Scores
from memobs.health.intervals import mean_of, percentile, share_of


@dataclass(frozen=True)
class CaseResult:
    case: Case
    returned: Sequence[JudgedHit] = ()
    scores: Scores | None = None
    """None if the case expects nothing, or the target failed."""
    tokens: int | None = None
    latency: float | None = None
    error: str | None = None

    @property
    def category(self) -> str:
        return self.case.category or UNCATEGORISED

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


@dataclass(frozen=True)
class SetRun(Run[CaseResult]):
    golden_set: GoldenSet
    k: int
    results: Sequence[CaseResult]
    counter: str
    """What counted the tokens."""

    @cached_property
    def by_id(self) -> dict[str, CaseResult]:
        return {result.case.id: result for result in self.results}

    def summarise(self, results: Sequence[CaseResult]) -> Summary:
        """A case is scored if it expects something and the target answered."""
        answered = [result for result in results if result.error is None]
        scores = [result.scores for result in answered if result.scores is not None]
        negative = [result.passed for result in answered if result.scores is None]
        latencies = [result.latency for result in answered if result.latency is not None]
        estimates = {name: share_of([getattr(one, name) for one in scores]) for name in Scores._fields} | {
            "forbidden_rate": share_of([result.forbidden for result in answered]),
            "tokens": mean_of([result.tokens for result in answered if result.tokens is not None]),
            "latency": mean_of(latencies),
        }
        total, scored, errors = len(results), len(scores), len(results) - len(answered)
        counts = {
            "cases": total,
            "errors": errors,
            "scored": scored,
            "expect_nothing": len(negative),
            "expect_nothing_passed": sum(negative),
            "latency_p95": percentile(latencies, 0.95),
        }
        return Summary(total, scored, errors, estimates, counts)
