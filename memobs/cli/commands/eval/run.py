"""``memobs eval run`` and ``score``"""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from memobs.cli.commands.eval import options
from memobs.cli.options import K, Sheet
from memobs.cli.output import complain
from memobs.cli.render.runs import progress_bar
from memobs.core.errors import MemobsError

_INTERRUPTED = 130


@options.with_judging_options
def run(
    shared: options.JudgingOptions,
    memory: options.Memory,
    answer: Annotated[
        str, typer.Option(metavar="MODULE:NAME", help="A function answer(question, memories) -> text.")
    ],
    name: options.SuiteName = "starter",
    k: K = options.DEFAULT_K,
    verbatim: options.Verbatim = False,
    scenario: options.Scenarios = None,
    category: options.Categories = None,
    sheet: Sheet = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on with the last run, if it was cut short or had errors.")
    ] = False,
    lift: Annotated[
        bool, typer.Option("--lift", help="Also ask each question with no memory, and report the difference.")
    ] = False,
) -> None:
    """Put scenarios or a golden set to a memory and an answering function. Exit 1 on errors or a failed gate.

    Example: `memobs eval run starter --memory myapp:memory --answer myapp:answer --min-fama 0.8`
    """
    from memobs.cli.commands.eval.judging import Judging
    from memobs.cli.hosting import exit_command, hosted
    from memobs.core import settings
    from memobs.store import TaskResult
    from memobs.targets.calling import Caller
    from memobs.targets.loading import load_object
    from memobs.targets.searching import load_target
    from memobs.tasks import agents, readers, reports
    from memobs.tasks.journal import Journal
    from memobs.tasks.lift import lift_of
    from memobs.tasks.runner import ScenarioRunner
    from memobs.tasks.sandbox import MemoryUnderTest
    from memobs.text.tokens import counter_for

    if resume and shared.no_store:
        raise MemobsError("--resume reads the earlier run from the database, so it cannot go with --no-store")
    suite = options.read_suite(name, shared.encoding, sheet, shared.column)
    suite = readers.narrowed(suite, scenario or [], category or [])
    judging, caller = Judging(shared), Caller(shared.timeout, shared.concurrency)

    with judging.open() as (database, judge, _), hosted():
        ask = agents.as_answer(load_object(answer), answer)
        only_read = suite.scenarios[0].existing
        adapter = agents.Searched(load_target(memory)) if only_read else agents.load_memory(memory)
        tested = MemoryUnderTest(adapter, k, caller, verbatim)
        runner = ScenarioRunner(tested, ask, judge, counter_for(settings.current().tokens))
        setup = {"memory": memory, "answer": answer, "verbatim": verbatim, "counter": runner.counter.name}
        journal = Journal(database, suite, judge, shared.system, k=k, **setup)
        if resume:
            done = journal.resume()
            complain(
                f"resuming after {done} of {len(suite.questions)} questions" if done else "nothing to resume"
            )
        journal.start()
        work = [(one, waiting) for one in suite.scenarios if (waiting := journal.waiting(one))]
        steps = sum(len(one.messages) * (not only_read) + len(waiting) for one, waiting in work)
        bare: list[TaskResult] = []
        try:
            with progress_bar("Writing and asking", steps) as tested.advance:
                for one, waiting in work:
                    runner.run(one, waiting, lambda result: journal.add([result]))
            for one in suite.scenarios if lift else ():
                with progress_bar("Asking with no memory", len(one.questions)) as advance:
                    bare += caller.map(partial(runner.without_memory, one), one.questions, advance)
        except KeyboardInterrupt:
            complain(
                "interrupted" if shared.no_store else "interrupted; add --resume to the same command to go on"
            )
            raise typer.Exit(_INTERRUPTED) from None
        finished = journal.finish()
    notes = [*reports.caveats(finished, suite, judge), *tested.notes]
    if failed := [result.reason for result in bare if result.errored]:
        notes.append(
            f"With no memory, {len(failed):,} questions failed, and are not in the lift: {failed[0]}"
        )
    exit_command(judging.conclude(finished, notes, lift_of(finished.results, bare)), caller)


@options.with_judging_options
def score(
    shared: options.JudgingOptions,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Questions, gold answers and predictions, as JSON or CSV.")
    ],
    gold: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The benchmark's own file, if FILE has only ids and replies."),
    ] = None,
) -> None:
    """Judge answers that were made elsewhere. Exit 1 on errors or a failed gate.

    Example: `memobs eval score answers.jsonl --json`
    """
    from memobs.cli.commands.eval.judging import Judging
    from memobs.files.rows import Columns
    from memobs.targets.calling import Caller
    from memobs.tasks import reports
    from memobs.tasks.journal import Journal
    from memobs.tasks.readers.predictions import FIELDS, read_predictions
    from memobs.tasks.runner import judge_predictions

    suite, predictions = read_predictions(
        file, shared.encoding, Columns.parse(shared.column or (), FIELDS), gold
    )
    judging, caller = Judging(shared), Caller(shared.timeout, shared.concurrency)

    with judging.open() as (database, judge, cache):
        results = []
        with progress_bar("Judging", len(predictions)) as advance:
            for result in judge_predictions(suite, predictions, judge, caller):
                results.append(result)
                cache.save()
                advance()
        journal = Journal(database, suite, judge, shared.system)
        journal.add(results)
        finished = journal.finish()
    raise typer.Exit(0 if judging.conclude(finished, reports.caveats(finished, suite, judge)) else 1)
