"""What ``memobs eval run`` and ``score`` share: setting up the judge, and ending in a verdict."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

import httpx

from memobs import files
from memobs.cli.app import connect, location
from memobs.cli.baseline_option import BaselineOption
from memobs.cli.commands.eval.options import JudgingOptions
from memobs.cli.options import given
from memobs.cli.output import print_json
from memobs.cli.render.runs import print_report, print_verdict
from memobs.errors import MemobsError
from memobs.evaluation.common.gate import Gate
from memobs.evaluation.tasks import reports
from memobs.evaluation.tasks.gate import SuiteBaseline, SuiteVerdict
from memobs.evaluation.tasks.journal import VerdictCache
from memobs.evaluation.tasks.judges import Judge, llm
from memobs.evaluation.tasks.judges.strict import StrictJudge
from memobs.evaluation.tasks.runs import SuiteRun
from memobs.meaning.judges.endpoint import JudgeModel
from memobs.store import Database


class Judging:
    """Make it before the run, so that a bad baseline or judge is refused before anything is spent."""

    def __init__(self, options: JudgingOptions) -> None:
        self._options = options
        self._baseline = BaselineOption(SuiteBaseline, options.baseline, options.update_baseline)
        self._location = None if options.no_store else location(options.db)
        prompt, fields, specs = options.judge_prompt, options.judge_option or [], options.judge or []
        if (prompt or fields) and not specs:
            flag = "--judge-prompt" if prompt else "--judge-option"
            raise MemobsError(f"{flag} is for an LLM judge; name one with --judge")
        body = dict(map(_field, fields))
        self._models = [JudgeModel.parse(spec, options.judge_url, body) for spec in dict.fromkeys(specs)]
        self._rules = files.read_text(prompt) if prompt else llm.RULES

    @contextmanager
    def open(self) -> Iterator[tuple[Database | None, Judge, VerdictCache]]:
        """Open the database and the judge. The verdicts that were paid for are saved however it ends."""
        with ExitStack() as stack:
            database = stack.enter_context(connect(self._location, create=True)) if self._location else None
            cache = VerdictCache(database if self._models else None)
            stack.callback(cache.save)
            if self._models:
                client = stack.enter_context(httpx.Client(timeout=self._options.timeout))
                yield database, llm.JudgePanel(self._models, client, cache, self._rules), cache
            else:
                yield database, StrictJudge(), cache

    def conclude(self, run: SuiteRun, notes: Iterable[str]) -> bool:
        """Hold the run to the gate, report it, and say whether it passed."""
        options = self._options
        floors = given(success=options.min_success, abstention=options.min_abstention, fama=options.min_fama)
        gate = Gate(floors, options.max_tokens, self._baseline.before, options.max_flips, options.tolerance)
        verdict = SuiteVerdict(run, gate)
        verdict.notes += notes
        if options.as_json:
            print_json(reports.as_json(verdict))
        else:
            print_report(reports.heading(run), reports.tables(verdict), verdict.notes)
            print_verdict(verdict.failures, verdict.gated)
        self._baseline.update(SuiteBaseline.of(run), verdict.passed)
        return verdict.passed


def _field(option: str) -> tuple[str, object]:
    name, equals, value = option.partition("=")
    if not (name.strip() and equals):
        raise MemobsError(f"--judge-option {option!r:.60} must be NAME=VALUE, such as enable_thinking=false")
    try:
        return name.strip(), json.loads({"True": "true", "False": "false"}.get(value, value))
    except ValueError:
        return name.strip(), value
