"""The baseline file: how each case did in a run that the team accepted.

It is committed, so it holds hashes of the hits and never their text.
"""

from __future__ import annotations

from math import isfinite

from memobs.core.events import Hit
from memobs.gates.baseline_file import FORMAT, BaselineFile, BaselineRecord
from memobs.gates.hashing import short_hash
from memobs.gates.whole_words import canonical
from memobs.golden.contents import StoreContents
from memobs.golden.runs import CaseResult, SetRun
from memobs.golden.scores import Scores

_DIGITS = 6


class CaseRecord(BaselineRecord):
    forbidden: bool
    rank: int | None
    scores: Scores | None
    store: int | None
    """How many entries the owner had."""
    returned: list[tuple[str, float | None, bool]]
    """For each hit, in order: its hash, the target's score, and whether it was expected."""

    @classmethod
    def of(cls, result: CaseResult, store: int | None = None) -> CaseRecord:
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


class SetBaseline(BaselineFile):
    command = "memobs golden run"

    set: str
    k: int
    store_source: str | None
    cases: dict[str, CaseRecord]

    @classmethod
    def of(cls, run: SetRun, contents: StoreContents) -> SetBaseline:
        """The baseline of *run*. Cases that ended in an error are left out."""
        cases = {r.case.id: CaseRecord.of(r, contents.size(r.case)) for r in run.results if r.error is None}
        return cls(format=FORMAT, set=run.golden_set.name, k=run.k, store_source=contents.source, cases=cases)


def _hash(hit: Hit) -> str:
    # The text is hashed where there is one, since ids change when a store is rebuilt.
    return short_hash(hit.id if hit.text is None else canonical(hit.text))[:10]


def _rounded(score: float | None) -> float | None:
    return float(f"{score:.4g}") if score is not None and isfinite(score) else None
