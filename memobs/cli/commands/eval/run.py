"""``memobs eval run`` and ``score``"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from memobs.cli.app import Db, Json, location
from memobs.cli.commands.eval import options
from memobs.cli.commands.golden.terminal import counting
from memobs.cli.options import (
    BaselinePath,
    Concurrency,
    Encoding,
    K,
    MaxFlips,
    NoStore,
    SystemName,
    Timeout,
    Tolerance,
    UpdateBaseline,
)
from memobs.cli.output import complain
from memobs.errors import MemobsError
from memobs.evaluation.common.defaults import DEFAULT_TOLERANCE

_INTERRUPTED = 130


def run(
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
    timeout: Timeout = options.DEFAULT_TIMEOUT,
    concurrency: Concurrency = 1,
    system: SystemName = None,
    encoding: Encoding = None,
    judge: options.Judges = None,
    judge_url: options.JudgeUrl = None,
    judge_prompt: options.JudgePrompt = None,
    judge_option: options.JudgeOptions = None,
    min_success: options.MinSuccess = None,
    min_abstention: options.MinAbstention = None,
    min_fama: options.MinFama = None,
    max_tokens: options.MaxTokens = None,
    baseline: BaselinePath = None,
    update_baseline: UpdateBaseline = False,
    max_flips: MaxFlips = 0,
    tolerance: Tolerance = DEFAULT_TOLERANCE,
    no_store: NoStore = False,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Run scenarios against a memory and an answering function. Exit 1 on errors or a failed gate.

    Example: `memobs eval run starter --memory myapp:memory --answer myapp:answer --min-fama 0.8`
    """
    from memobs import settings
    from memobs.cli.commands.eval.judging import Gating, judging
    from memobs.cli.commands.golden.hosting import hosted, leave
    from memobs.evaluation.common.calling import Caller
    from memobs.evaluation.common.loading import load_object
    from memobs.evaluation.tasks import agents, readers
    from memobs.evaluation.tasks.journal import Journal
    from memobs.evaluation.tasks.runner import Runner
    from memobs.evaluation.tasks.sandbox import Bench
    from memobs.text.tokens import counter_for

    if resume and no_store:
        raise MemobsError("--resume reads the earlier run from the database, so it cannot go with --no-store")
    suite = readers.narrowed(readers.read_suite(name, encoding), scenario or [], category or [])
    floors = {"success": min_success, "abstention": min_abstention, "fama": min_fama}
    gating = Gating(floors, max_tokens, baseline, update_baseline, max_flips, tolerance)
    where = None if no_store else location(db)

    with (
        judging(where, judge or [], judge_url, judge_prompt, judge_option or [], timeout) as (
            database,
            judged_by,
            _,
        ),
        hosted(),
    ):
        ask = agents.as_answer(load_object(answer), answer)
        bench = Bench(agents.load_memory(memory), k, Caller(timeout, concurrency), verbatim)
        runner = Runner(bench, ask, judged_by, counter_for(settings.current().tokens))
        setup = {"memory": memory, "answer": answer, "verbatim": verbatim, "counter": runner.counter.name}
        journal = Journal(database, suite, judged_by, system, k=k, **setup)
        if resume:
            done = journal.resume()
            complain(
                f"resuming after {done} of {len(suite.questions)} questions" if done else "nothing to resume"
            )
        journal.start()
        work = [(one, waiting) for one in suite.scenarios if (waiting := journal.waiting(one))]
        steps = sum(len(one.messages) + len(waiting) for one, waiting in work)
        try:
            with counting("Writing and asking", steps) as bench.advance:
                for one, waiting in work:
                    runner.run(one, waiting, lambda result: journal.add([result]))
        except KeyboardInterrupt:
            complain("interrupted" if no_store else "interrupted; add --resume to the same command to go on")
            raise typer.Exit(_INTERRUPTED) from None
        finished = journal.finish()
    leave(gating.conclude(finished, suite, judged_by, bench.notes, as_json), bench.caller)


def score(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="JSON Lines of question, answer, prediction and category.")
    ],
    timeout: Timeout = options.DEFAULT_TIMEOUT,
    concurrency: Concurrency = 1,
    system: SystemName = None,
    encoding: Encoding = None,
    judge: options.Judges = None,
    judge_url: options.JudgeUrl = None,
    judge_prompt: options.JudgePrompt = None,
    judge_option: options.JudgeOptions = None,
    min_success: options.MinSuccess = None,
    min_abstention: options.MinAbstention = None,
    min_fama: options.MinFama = None,
    max_tokens: options.MaxTokens = None,
    baseline: BaselinePath = None,
    update_baseline: UpdateBaseline = False,
    max_flips: MaxFlips = 0,
    tolerance: Tolerance = DEFAULT_TOLERANCE,
    no_store: NoStore = False,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Judge answers that were made elsewhere. Exit 1 on errors or a failed gate.

    Example: `memobs eval score answers.jsonl --json`
    """
    from memobs.cli.commands.eval.judging import Gating, judging
    from memobs.evaluation.common.calling import Caller
    from memobs.evaluation.tasks.journal import Journal
    from memobs.evaluation.tasks.readers.predictions import read_predictions
    from memobs.evaluation.tasks.runner import judge_predictions

    suite, predictions = read_predictions(file, encoding)
    floors = {"success": min_success, "abstention": min_abstention, "fama": min_fama}
    gating = Gating(floors, max_tokens, baseline, update_baseline, max_flips, tolerance)
    where = None if no_store else location(db)

    with judging(where, judge or [], judge_url, judge_prompt, judge_option or [], timeout) as (
        database,
        judged_by,
        cache,
    ):
        results = []
        with counting("Judging", len(predictions)) as advance:
            for result in judge_predictions(suite, predictions, judged_by, Caller(timeout, concurrency)):
                results.append(result)
                cache.save()
                advance()
        journal = Journal(database, suite, judged_by, system)
        journal.add(results)
        finished = journal.finish()
    raise typer.Exit(0 if gating.conclude(finished, suite, judged_by, [], as_json) else 1)
