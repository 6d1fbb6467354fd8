"""``memobs eval run`` and ``score``"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from memobs.cli.commands.eval import options
from memobs.cli.options import K
from memobs.cli.output import complain
from memobs.cli.render.runs import progress_bar
from memobs.errors import MemobsError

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
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on with the last run, if it was cut short or had errors.")
    ] = False,
) -> None:
    """Run scenarios against a memory and an answering function. Exit 1 on errors or a failed gate.

    Example: `memobs eval run starter --memory myapp:memory --answer myapp:answer --min-fama 0.8`
    """
    from memobs import settings
    from memobs.cli.commands.eval.judging import Judging
    from memobs.cli.hosting import exit_command, hosted
    from memobs.evaluation.common.calling import Caller
    from memobs.evaluation.common.loading import load_object
    from memobs.evaluation.tasks import agents, readers, reports
    from memobs.evaluation.tasks.journal import Journal
    from memobs.evaluation.tasks.runner import ScenarioRunner
    from memobs.evaluation.tasks.sandbox import MemoryUnderTest
    from memobs.text.tokens import counter_for

    if resume and shared.no_store:
        raise MemobsError("--resume reads the earlier run from the database, so it cannot go with --no-store")
    suite = readers.narrowed(readers.read_suite(name, shared.encoding), scenario or [], category or [])
    judging, caller = Judging(shared), Caller(shared.timeout, shared.concurrency)

    with judging.open() as (database, judge, _), hosted():
        ask = agents.as_answer(load_object(answer), answer)
        tested = MemoryUnderTest(agents.load_memory(memory), k, caller, verbatim)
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
        steps = sum(len(one.messages) + len(waiting) for one, waiting in work)
        try:
            with progress_bar("Writing and asking", steps) as tested.advance:
                for one, waiting in work:
                    runner.run(one, waiting, lambda result: journal.add([result]))
        except KeyboardInterrupt:
            complain(
                "interrupted" if shared.no_store else "interrupted; add --resume to the same command to go on"
            )
            raise typer.Exit(_INTERRUPTED) from None
        finished = journal.finish()
    notes = [*reports.caveats(finished, suite, judge), *tested.notes]
    exit_command(judging.conclude(finished, notes), caller)


@options.with_judging_options
def score(
    shared: options.JudgingOptions,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="JSON Lines of question, answer, prediction and category.")
    ],
) -> None:
    """Judge answers that were made elsewhere. Exit 1 on errors or a failed gate.

    Example: `memobs eval score answers.jsonl --json`
    """
    from memobs.cli.commands.eval.judging import Judging
    from memobs.evaluation.common.calling import Caller
    from memobs.evaluation.tasks import reports
    from memobs.evaluation.tasks.journal import Journal
    from memobs.evaluation.tasks.readers.predictions import read_predictions
    from memobs.evaluation.tasks.runner import judge_predictions

    suite, predictions = read_predictions(file, shared.encoding)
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
