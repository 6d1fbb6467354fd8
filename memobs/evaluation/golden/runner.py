"""Running cases against a target."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from numbers import Integral
from typing import Any
from uuid import UUID

from memobs import settings
from memobs.capture import outlet, shapes
from memobs.evaluation.common.calling import Attempt, Caller
from memobs.evaluation.common.isolation import not_recording
from memobs.evaluation.golden.cases import Case, GoldenSet
from memobs.evaluation.golden.runs import CaseResult, SetRun
from memobs.evaluation.golden.scores import score
from memobs.evaluation.golden.targets import Target
from memobs.events import Event, Hit, Recall
from memobs.integrations import Partial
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
        return self.fetch(lambda: self.target.search(case.query, case.owner, k), k)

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

    def fetch(self, function: Callable[[], Any], limit: int | None) -> Attempt:
        """Call *function*, and read what it gives as hits."""
        events: list[Event] = []
        with outlet.diverted(events.append):
            attempt = self.caller.call(function, limit)
        if attempt.error is not None:
            return attempt
        try:
            hits = shapes.read_entries(_with_ids_named(attempt.value), limit)
            return attempt._replace(value=Partial(hits) if isinstance(attempt.value, Partial) else hits)
        except Exception as error:
            # A function decorated with ``result=`` has already said how to read its unusual shape.
            recalls = [event for event in events if isinstance(event, Recall) and event.status == "ok"]
            if len(recalls) == 1:
                return attempt._replace(value=recalls[0].hits[:limit])
            problem = (
                f"cannot read the result ({error}); return a list of memories, each with an id or a text"
            )
            return attempt._replace(value=None, error=problem)


def _with_ids_named(result: Any) -> Any:
    if not isinstance(result, list):
        return result
    return [Hit(id=str(item)) if isinstance(item, Integral | UUID) else item for item in result]
