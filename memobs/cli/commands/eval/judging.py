"""What ``memobs eval run`` and ``score`` share: setting up the judge, and ending in a verdict."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx

from memobs.cli.app import connect
from memobs.cli.commands.golden.baselining import Baselining
from memobs.cli.commands.golden.terminal import print_report, print_verdict
from memobs.cli.output import print_json
from memobs.errors import MemobsError
from memobs.evaluation.files import disk
from memobs.evaluation.tasks import reports
from memobs.evaluation.tasks.gate import Baseline, Gate
from memobs.evaluation.tasks.journal import VerdictCache
from memobs.evaluation.tasks.judges import Judge, llm
from memobs.evaluation.tasks.judges.strict import StrictJudge
from memobs.evaluation.tasks.runs import Run
from memobs.evaluation.tasks.scenarios import Suite
from memobs.store import Database


@contextmanager
def judging(
    where: str | None,
    specs: list[str],
    url: str | None,
    prompt: Path | None,
    fields: list[str],
    timeout: float,
) -> Iterator[tuple[Database | None, Judge, VerdictCache]]:
    if (prompt or fields) and not specs:
        flag = "--judge-prompt" if prompt else "--judge-option"
        raise MemobsError(f"{flag} is for an LLM judge; name one with --judge")
    models = [llm.Model.parse(spec, url, dict(map(_field, fields))) for spec in dict.fromkeys(specs)]
    rules = disk.read_text(prompt) if prompt else llm.RULES
    with ExitStack() as stack:
        database = stack.enter_context(connect(where, create=True)) if where else None
        cache = VerdictCache(database if models else None)
        stack.callback(cache.save)
        if models:
            client = stack.enter_context(httpx.Client(timeout=timeout))
            yield database, llm.Jury(models, client, cache, rules), cache
        else:
            yield database, StrictJudge(), cache


def _field(option: str) -> tuple[str, object]:
    name, equals, value = option.partition("=")
    if not (name.strip() and equals):
        raise MemobsError(f"--judge-option {option!r:.60} must be NAME=VALUE, such as enable_thinking=false")
    try:
        return name.strip(), json.loads({"True": "true", "False": "false"}.get(value, value))
    except ValueError:
        return name.strip(), value


class Gating:
    def __init__(
        self,
        floors: Mapping[str, float | None],
        max_tokens: float | None,
        baseline: Path | None,
        update: bool,
        max_flips: int,
        tolerance: float,
    ) -> None:
        self._baselining = Baselining(Baseline, baseline, update)
        given = {name: floor for name, floor in floors.items() if floor is not None}
        self._gate = Gate(given, max_tokens, self._baselining.before, max_flips, tolerance)

    def conclude(self, run: Run, suite: Suite, judge: Judge, notes: list[str], as_json: bool) -> bool:
        """Report the run, and say whether it passed."""
        gate = self._gate
        outcome = gate.hold(run)
        outcome.notes.extend([*reports.caveats(run, suite, judge), *notes])
        if as_json:
            print_json(reports.as_json(run, outcome))
        else:
            print_report(reports.heading(run), reports.tables(run, outcome), outcome.notes)
            print_verdict(outcome.failures, bool(gate.floors or gate.baseline or gate.max_tokens is not None))
        self._baselining.update(Baseline.of(run), not outcome.failures)
        return not outcome.failures
