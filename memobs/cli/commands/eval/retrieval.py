"""``memobs eval retrieval`` and ``validate``, which need no answers and no judge."""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from memobs.cli.app import Json
from memobs.cli.commands.eval import options
from memobs.cli.options import ColumnNames, Concurrency, Encoding, K, Sheet, Timeout
from memobs.cli.output import print_json, say
from memobs.cli.render.runs import print_report, progress_bar
from memobs.core.errors import MemobsError


def retrieval(
    name: options.SuiteName,
    memory: options.Memory,
    k: K = options.DEFAULT_K,
    verbatim: options.Verbatim = False,
    scenario: options.Scenarios = None,
    category: options.Categories = None,
    timeout: Timeout = options.DEFAULT_TIMEOUT,
    concurrency: Concurrency = 1,
    encoding: Encoding = None,
    sheet: Sheet = None,
    column: ColumnNames = None,
    as_json: Json = False,
) -> None:
    """Write a suite's histories, and score whether each question's evidence comes back. Exit 1 on errors.

    Example: `memobs eval retrieval locomo10.json --memory myapp:memory --verbatim --k 10`
    """
    from memobs.cli.hosting import exit_command, hosted
    from memobs.targets.calling import Caller
    from memobs.tasks import agents, readers, reports
    from memobs.tasks.retrieval import golden_set, run_retrieval, with_evidence
    from memobs.tasks.sandbox import MemoryUnderTest

    suite = readers.narrowed(
        options.read_suite(name, encoding, sheet, column), scenario or [], category or []
    )
    steps = len(golden_set(suite).cases) + sum(len(one.messages) for one in with_evidence(suite))
    with hosted(), progress_bar("Writing and searching", steps) as advance:
        tested = MemoryUnderTest(
            agents.load_memory(memory), k, Caller(timeout, concurrency), verbatim, advance
        )
        run = run_retrieval(suite, tested)
    notes = [*reports.repairs(suite), *run.caveats(), *tested.notes]
    if as_json:
        print_json({**run.as_json(), "notes": notes})
    else:
        print_report(f"Retrieval on {suite.name} at k={k}", run.tables(), notes)
    exit_command(not run.summary.errors, tested.caller)


def validate(
    name: options.SuiteName,
    golden: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write its evidence as a golden set, in JSON Lines.")
    ] = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    column: ColumnNames = None,
    as_json: Json = False,
) -> None:
    """Read a suite, and say what it holds and what had to be repaired or skipped.

    Example: `memobs eval validate locomo10.json --golden locomo.jsonl`
    """
    from memobs.files import disk
    from memobs.gates.tables import ReportTable
    from memobs.tasks import reports
    from memobs.tasks.retrieval import cases_of, golden_set, with_evidence

    suite = options.read_suite(name, encoding, sheet, column)
    if golden is not None:
        if golden.exists():
            raise MemobsError(f"{golden} exists already; remove it, or name another file")
        cases = golden_set(suite, with_texts=True).cases
        disk.write(golden, "".join(json.dumps(c.fields(), ensure_ascii=False) + "\n" for c in cases).encode())
    counts = {
        "scenarios": len(suite.scenarios),
        "messages": sum(len(one.messages) for one in suite.scenarios),
        "questions": len(suite.questions),
        "golden_cases": sum(1 for one in with_evidence(suite) for _ in cases_of(one)),
        "prose_criteria": sum(len(question.criteria) for question in suite.questions),
    }
    categories = dict(sorted(Counter(question.category for question in suite.questions).items()))
    if as_json:
        print_json({"suite": suite.name, **counts, "by_category": categories, "repairs": suite.repairs})
        return
    tables = [
        ReportTable(title, [], [[label.replace("_", " "), f"{count:,}"] for label, count in rows.items()])
        for title, rows in (("", counts), ("Questions by category", categories))
    ]
    print_report(suite.name, tables, reports.repairs(suite))
    if golden is not None:
        say(f"Wrote {golden}.")
