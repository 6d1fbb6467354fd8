"""Scoring retrieval alone on a suite's evidence, with no LLM."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from memobs import settings
from memobs.errors import MemobsError
from memobs.evaluation.common.intervals import Estimate, share_of
from memobs.evaluation.golden.cases import Case, GoldenSet
from memobs.evaluation.golden.runner import Runner
from memobs.evaluation.golden.runs import Result, Run
from memobs.evaluation.golden.targets import Target
from memobs.evaluation.tasks.sandbox import Bench, Sandbox
from memobs.evaluation.tasks.scenarios import Scenario, Suite
from memobs.evaluation.tasks.scores import fama
from memobs.events import Hit
from memobs.integrations._hooks.sync_async import then
from memobs.text.tokens import counter_for

_UNTRACED = "\0"


def with_evidence(suite: Suite) -> list[Scenario]:
    """The scenarios on which retrieval can be scored."""
    return [one for one in suite.proxies or suite.scenarios if any(q.evidence for q in one.questions)]


def cases_of(scenario: Scenario, with_texts: bool = False) -> Iterator[Case]:
    """A golden case for each question that has evidence. Texts let it work on a store with other ids."""
    texts = {message.id: message.text for message in scenario.messages} if with_texts else {}
    for question in scenario.questions:
        if question.evidence:
            expected = tuple(dict.fromkeys(texts[id] for id in question.evidence if id in texts))
            outdated = dict.fromkeys(texts[id] for id in question.outdated if id in texts)
            yield Case(
                query=question.text,
                id=question.id,
                owner=scenario.id,
                category=question.category,
                expected=question.evidence,
                expected_text=expected,
                forbidden=question.outdated,
                forbidden_text=tuple(text for text in outdated if text not in expected),
            )


def golden_set(suite: Suite, with_texts: bool = False) -> GoldenSet:
    cases = [case for scenario in with_evidence(suite) for case in cases_of(scenario, with_texts)]
    if not cases:
        raise MemobsError(f"no question in {suite.name} names its evidence, so it makes no golden set")
    return GoldenSet.of(suite.name, cases)


def run_retrieval(suite: Suite, bench: Bench) -> Run:
    whole, results = golden_set(suite), list[Result]()
    for scenario in with_evidence(suite):
        with bench.holding(scenario) as (sandbox, error):
            if error is None:
                runner = Runner(Target(partial(_by_source, sandbox)), bench.k, bench.caller)
                results += bench.map(runner.run_case, cases_of(scenario))
            else:
                results += [Result(case, error=error) for case in cases_of(scenario)]
    return Run(whole, bench.k, results, counter_for(settings.current().tokens).name)


def fama_proxy(results: Sequence[Result]) -> Estimate | None:
    """FAMA of what was retrieved: each piece of evidence should come back, and no outdated one."""
    scores = []
    for result in results:
        if result.error is None:
            returned, case = {item.hit.id for item in result.returned}, result.case
            scores.append(
                fama([id in returned for id in case.expected], [id not in returned for id in case.forbidden])
            )
    return share_of(scores)


def untraced(run: Run) -> int:
    """How many returned memories came from no message that is known."""
    return sum(str(item.hit.id).startswith(_UNTRACED) for result in run.results for item in result.returned)


def _by_source(sandbox: Sandbox, query: str, _: str | None, k: int) -> Any:
    """Each memory under the id of the message that wrote it, which is what evidence names."""

    def renamed(hits: Sequence[Hit]) -> list[Hit]:
        return [Hit(sandbox.source(hit) or f"{_UNTRACED}{n}", hit.text) for n, hit in enumerate(hits)]

    return then(sandbox.search(query, k), renamed)
