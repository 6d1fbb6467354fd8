"""What ``memobs eval run`` and ``score`` share: setting up the judge, and passing or failing the run."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import httpx

from memobs.cli.app import connect, location
from memobs.cli.harness import BaselineOption
from memobs.cli.options import given
from memobs.cli.output import print_json, say
from memobs.cli.render.runs import print_report, print_verdict
from memobs.core.errors import MemobsError
from memobs.files import config_file, decoding
from memobs.gates import Gate
from memobs.scan import models
from memobs.scan.llm import JudgeModel
from memobs.scan.options import INSTALL, LOCAL, read_options
from memobs.store import Database
from memobs.tasks import reports
from memobs.tasks.gate import SuiteBaseline, SuiteVerdict
from memobs.tasks.judges import Judge, llm
from memobs.tasks.judges.local import EntailmentJudge
from memobs.tasks.judges.strict import StrictJudge
from memobs.tasks.runs import Lift, SuiteRun, VerdictCache

if TYPE_CHECKING:
    from memobs.cli.commands.eval import JudgingOptions

_STRICT = StrictJudge.name


class Judging:
    """A run's judge and gate.

    Make it before the run, so that a bad baseline or judge is refused at no cost.
    """

    def __init__(self, options: JudgingOptions) -> None:
        self._options = options
        self._baseline = BaselineOption(SuiteBaseline, options.baseline, options.update_baseline)
        self._location = None if options.no_store else location(options.db)
        prompt, fields, specs = options.judge_prompt, options.judge_option or [], options.judge or []
        offline = specs[0] if specs in ([_STRICT], [LOCAL]) else None
        specs = [] if offline else specs
        self._offline = _offline_judge(offline)
        if (prompt or fields) and not specs:
            flag = "--judge-prompt" if prompt else "--judge-option"
            raise MemobsError(f"{flag} is for an LLM judge; name one with --judge")
        body = dict(map(_field, fields))
        self._models = [JudgeModel.parse(spec, options.judge_url, body) for spec in dict.fromkeys(specs)]
        self._rules = decoding.read_text(prompt) if prompt else llm.RULES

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
                yield database, self._offline, cache

    def conclude(self, run: SuiteRun, notes: Iterable[str], lift: Lift | None = None) -> bool:
        """Hold the run to the gate, report it, and say whether it passed."""
        options = self._options
        floors = given(success=options.min_success, abstention=options.min_abstention, fama=options.min_fama)
        gate = Gate(floors, options.max_tokens, self._baseline.before, options.max_flips, options.tolerance)
        verdict = SuiteVerdict(run, gate)
        verdict.notes += notes
        if options.as_json:
            print_json(reports.as_json(verdict) | ({"lift": lift._asdict()} if lift else {}))
        else:
            print_report(reports.heading(run), reports.tables(verdict), verdict.notes)
            if lift:
                say(str(lift), "bold")
            print_verdict(verdict.failures, verdict.gated)
        self._baseline.update(SuiteBaseline.of(run), verdict.passed)
        return verdict.passed


def _offline_judge(name: str | None) -> Judge:
    if name == LOCAL:
        if not models.installed():
            raise MemobsError(f"the local judge needs the models; {INSTALL}")
        return EntailmentJudge(models.entailer(read_options(config_file.load()).entailment_model))
    return StrictJudge()


def _field(option: str) -> tuple[str, object]:
    name, equals, value = option.partition("=")
    if not (name.strip() and equals):
        raise MemobsError(f"--judge-option {option!r:.60} must be NAME=VALUE, such as enable_thinking=false")
    try:
        return name.strip(), json.loads({"True": "true", "False": "false"}.get(value, value))
    except ValueError:
        return name.strip(), value
