"""The baseline file: how each case did in a run that the team accepted.

It is committed, so it holds hashes of the memories returned and never their text.
"""

from __future__ import annotations

from math import isfinite

from pydantic import BaseModel, ConfigDict

from memobs.evaluation.common.baseline_file import FORMAT, BaselineFile
from memobs.evaluation.common.hashing import short_hash
from memobs.evaluation.golden.contents import Contents
from memobs.evaluation.golden.matching import canonical
from memobs.evaluation.golden.runs import Result, Run
from memobs.evaluation.golden.scores import Scores
from memobs.events import Hit

_DIGITS = 6


class CaseRecord(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    fingerprint: str
    passed: bool
    forbidden: bool
    rank: int | None
    scores: Scores | None
    store: int | None
    """How many memories the owner had."""
    returned: list[tuple[str, float | None, bool]]
    """Of each memory in order: a hash, the target's score, and whether it was expected."""

    @classmethod
    def of(cls, result: Result, store: int | None = None) -> CaseRecord:
        return cls(
            fingerprint=result.case.fingerprint,
            passed=result.passed,
            forbidden=result.forbidden,
            rank=result.rank,
            scores=result.scores and Scores._make(round(value, _DIGITS) for value in result.scores),
            store=store,
            returned=[(_hash(item.hit), _rounded(item.hit.score), item.relevant) for item in result.returned],
        )

    @property
    def hashes(self) -> list[str]:
        return [hash for hash, _, _ in self.returned]


class Baseline(BaselineFile):
    command = "memobs golden run"

    set: str
    k: int
    store_source: str | None
    cases: dict[str, CaseRecord]

    @classmethod
    def of(cls, run: Run, contents: Contents) -> Baseline:
        """Of the cases that the target answered."""
        cases = {r.case.id: CaseRecord.of(r, contents.size(r.case)) for r in run.results if r.error is None}
        return cls(format=FORMAT, set=run.golden_set.name, k=run.k, store_source=contents.source, cases=cases)


def _hash(hit: Hit) -> str:
    # Of the text where there is one, since ids change on a rebuild.
    return short_hash(hit.id if hit.text is None else canonical(hit.text))[:10]


def _rounded(score: float | None) -> float | None:
    return float(f"{score:.4g}") if score is not None and isfinite(score) else None
