"""What ``memobs eval run`` and ``score`` share: setting up the judge, and ending in a verdict."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NoReturn

import httpx
import typer

from memobs.cli.app import connect
from memobs.cli.golden.hosting import abandon_threads
from memobs.cli.output import complain, print_json, say
from memobs.cli.tasks.printing import print_report
from memobs.errors import MemobsError
from memobs.golden.files import disk
from memobs.store import Database
from memobs.tasks import reports
from memobs.tasks.gate import Baseline, Gate
from memobs.tasks.journal import VerdictCache
from memobs.tasks.judges import Judge, llm
from memobs.tasks.judges.strict import StrictJudge
from memobs.tasks.runs import Run
from memobs.tasks.scenarios import Suite


@contextmanager
def judging(
    where: str | None, specs: list[str], url: str | None, prompt: Path | None, timeout: float
) -> Iterator[tuple[Database | None, Judge, VerdictCache]]:
    if prompt and not specs:
        raise MemobsError("--judge-prompt is for an LLM judge; name one with --judge")
    models = [llm.Model.parse(spec, url) for spec in dict.fromkeys(specs)]
    rules = disk.decode(disk.read_bytes(prompt), prompt).content if prompt else llm.RULES
    with ExitStack() as stack:
        database = stack.enter_context(connect(where, create=True)) if where else None
        cache = VerdictCache(database if models else None)
        stack.callback(cache.save)
        if models:
            client = stack.enter_context(httpx.Client(timeout=timeout))
            yield database, llm.Panel(models, client, cache, rules), cache
        else:
            yield database, StrictJudge(), cache


class Gating:
    """Made before the run, so that a bad baseline is refused before anything is spent."""

    def __init__(
        self,
        floors: Mapping[str, float | None],
        max_tokens: float | None,
        baseline: Path | None,
        update: bool,
        max_flips: int,
        tolerance: float,
    ) -> None:
        if update and baseline is None:
            raise MemobsError("--update-baseline needs --baseline FILE, to say where to write it")
        # Read even to be replaced, so that no other kind of file is overwritten.
        before = Baseline.read(baseline) if baseline and (baseline.exists() or not update) else None
        # Absolute, since importing the user's code may change the directory.
        self._write_to = baseline.absolute() if baseline and update else None
        given = {name: floor for name, floor in floors.items() if floor is not None}
        self._gate = Gate(given, max_tokens, None if update else before, max_flips, tolerance)

    def conclude(self, run: Run, suite: Suite, judge: Judge, notes: list[str], as_json: bool) -> NoReturn:
        gate = self._gate
        outcome = gate.hold(run)
        outcome.notes.extend([*reports.caveats(run, suite, judge), *notes])
        if as_json:
            print_json(reports.as_json(run, outcome))
        else:
            print_report(reports.heading(run), reports.tables(run, outcome), outcome.notes)
            for failure in outcome.failures:
                say(f"Failed: {failure}", "bold red")
            if not outcome.failures and (gate.floors or gate.baseline or gate.max_tokens is not None):
                say("Passed.", "bold green")
        if self._write_to and outcome.failures:
            complain(f"{self._write_to} is not written: the run failed")
        elif self._write_to:
            Baseline.of(run).write(self._write_to)
            complain(f"wrote {self._write_to}; commit it")
        if run.summary.errors:
            abandon_threads(1)
        raise typer.Exit(int(bool(outcome.failures)))
