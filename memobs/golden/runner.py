"""Running cases against a target."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache

from memobs.core import settings
from memobs.core.events import Hit
from memobs.golden.cases import Case, GoldenSet
from memobs.golden.runs import CaseResult, SetRun
from memobs.golden.scores import score
from memobs.targets.calling import Attempt, Caller
from memobs.targets.isolation import not_recording
from memobs.targets.searching import Target, fetch
from memobs.text.display import shorten
from memobs.text.redaction import shown_error
from memobs.text.tokens import counter_for

_MAX_ERROR = 500


class Runner:
    def __init__(
        self, target: Target, k: int, caller: Caller | None = None, min_score: float | None = None
    ) -> None:
        self.target = target
        self.k = k
        self.min_score = min_score
        self.caller = caller or Caller()
        self._counter = counter_for(settings.current().tokens)
        self._count = lru_cache(4_096)(self._counter.count)

    def run(
        self, golden_set: GoldenSet, advance: Callable[[], None] = lambda: None, without: Collection[str] = ()
    ) -> SetRun:
        cases = [case for case in golden_set.cases if case.id not in without]
        with not_recording():
            results = list(self.caller.map(self.run_case, cases, advance))
        return SetRun(golden_set, self.k, results, self._counter.name)

    def run_case(self, case: Case, k: int | None = None) -> CaseResult:
        return self.judge(case, self.search(case, k or self.k), k or self.k, self.min_score)

    def search(self, case: Case, k: int) -> Attempt:
        return fetch(self.caller, lambda: self.target.search(case.query, case.owner, k), k)

    def judge(self, case: Case, searched: Attempt, k: int, min_score: float | None) -> CaseResult:
        """Score the first *k* hits, leaving out any whose score is under *min_score*."""
        found, error, latency = searched
        if error is not None:
            return CaseResult(case, latency=latency, error=shorten(shown_error(error), _MAX_ERROR))
        hits: Sequence[Hit] = found[:k]
        if min_score is not None:
            hits = [hit for hit in hits if hit.score is None or hit.score >= min_score]
        # A repeated hit is scored once, but its tokens count each time, as they would in a prompt.
        texts = [hit.text for hit in hits if hit.text is not None]
        tokens = sum(map(self._count, texts)) if len(texts) == len(hits) else None
        return CaseResult(case, *score(case, hits, k), tokens, latency)
