"""``memobs golden run``"""

from __future__ import annotations

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from memobs.cli.app import Db, Json, connect, location
from memobs.cli.golden import TARGET_HELP, Encoding, K, Listing, SetPath, Sheet, SystemName, a_number
from memobs.cli.output import complain, print_json, progress, say
from memobs.errors import MemobsError
from memobs.events import DEFAULT_SYSTEM
from memobs.golden import defaults

_GATE, _OUTPUT = "Gate", "Output"


def _share(help: str) -> Any:
    return typer.Option(min=0, max=1, metavar="SHARE", callback=a_number, help=help, rich_help_panel=_GATE)


def run(
    file: SetPath,
    target: Annotated[str, typer.Option(metavar="MODULE:NAME", help=TARGET_HELP)],
    k: K = defaults.DEFAULT_K,
    system: SystemName = DEFAULT_SYSTEM,
    listing: Listing = None,
    timeout: Annotated[
        float,
        typer.Option(
            min=0.001,
            max=defaults.MAX_TIMEOUT,
            metavar="SECONDS",
            callback=a_number,
            help="For each search.",
        ),
    ] = defaults.DEFAULT_TIMEOUT,
    concurrency: Annotated[
        int, typer.Option(min=1, max=defaults.MAX_CONCURRENCY, metavar="N", help="Searches at once.")
    ] = 1,
    encoding: Encoding = None,
    sheet: Sheet = None,
    min_hit_rate: Annotated[float | None, _share("Fail below this hit rate.")] = None,
    min_precision: Annotated[float | None, _share("Fail below this precision.")] = None,
    min_recall: Annotated[float | None, _share("Fail below this recall.")] = None,
    min_mrr: Annotated[float | None, _share("Fail below this MRR.")] = None,
    min_ndcg: Annotated[float | None, _share("Fail below this nDCG.")] = None,
    max_forbidden_rate: Annotated[float | None, _share("Fail above this forbidden rate.")] = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Compare each case with this.", rich_help_panel=_GATE)
    ] = None,
    update_baseline: Annotated[
        bool, typer.Option("--update-baseline", help="Write the baseline instead.", rich_help_panel=_GATE)
    ] = False,
    max_flips: Annotated[
        int,
        typer.Option(min=0, metavar="N", help="Cases that may go from pass to fail.", rich_help_panel=_GATE),
    ] = 0,
    tolerance: Annotated[
        float, _share("The share of its baseline that a mean may lose.")
    ] = defaults.DEFAULT_TOLERANCE,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.", rich_help_panel=_OUTPUT)
    ] = None,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write Markdown.", rich_help_panel=_OUTPUT)
    ] = None,
    no_store: Annotated[
        bool, typer.Option("--no-store", help="Keep this run out of the database.", rich_help_panel=_OUTPUT)
    ] = False,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Score recall on a golden set. Exit 1 if the target fails, or the run is below a floor or its baseline.

    Example: `memobs golden run golden.jsonl --target myapp.memory:search --k 5 --baseline baseline.json`
    """
    from memobs.cli.golden.hosting import abandon_threads, hosted
    from memobs.cli.golden.terminal import print_verdict
    from memobs.golden.baseline import Baseline, read_baseline, write_baseline
    from memobs.golden.calling import Caller
    from memobs.golden.contents import read_contents
    from memobs.golden.files import SetFile, disk
    from memobs.golden.gate import Gate, Limits
    from memobs.golden.recording import record
    from memobs.golden.reports.data import as_json as json_report
    from memobs.golden.reports.junit import as_junit
    from memobs.golden.reports.markdown import as_markdown
    from memobs.golden.runner import Runner

    if update_baseline and baseline is None:
        raise MemobsError("--update-baseline needs --baseline FILE, to say where to write it")
    _refuse_overwriting(file, baseline, junit, markdown)
    floors = {
        "hit_rate": min_hit_rate,
        "precision": min_precision,
        "recall": min_recall,
        "mrr": min_mrr,
        "ndcg": min_ndcg,
    }
    limits = Limits(
        {n: v for n, v in floors.items() if v is not None}, max_forbidden_rate, max_flips, tolerance
    )
    golden_set = SetFile(file, encoding, sheet).read()
    before = read_baseline(baseline) if baseline and not update_baseline else None
    # Settled first, since importing the target may change the directory.
    where = None if no_store else location(db)
    baseline, junit, markdown = (path and path.absolute() for path in (baseline, junit, markdown))

    with (
        hosted(target, listing) as loaded,
        connect(where, create=True) if where else nullcontext() as database,
    ):
        runner = Runner(loaded, k, Caller(timeout, concurrency))
        with progress() as bar:
            task = bar.add_task(f"Running {len(golden_set.cases)} cases", total=len(golden_set.cases))
            done = runner.run(golden_set, lambda: bar.advance(task))
            bar.add_task("Judging", total=None)
            contents = read_contents(golden_set.cases, runner, database, system)
            verdict = Gate(runner, contents, limits, before).judge(done)
        if database and (name := record(database, done, system).set_name) != golden_set.name:
            verdict.warnings.append(f"Stored as {name!r}: the set's name is too long, or there are too many.")

    if as_json:
        print_json(json_report(verdict))
        for warning in golden_set.warnings:
            complain(warning)
    else:
        print_verdict(verdict)
    for path, render in ((junit, as_junit), (markdown, as_markdown)):
        if path is not None:
            disk.write(path, render(verdict).encode())
    if baseline and update_baseline:
        if verdict.passed:
            write_baseline(baseline, Baseline.of(done, contents))
        (complain if as_json else say)(
            f"Wrote {baseline}; commit it" if verdict.passed else f"{baseline} is not written: the run failed"
        )
    if runner.caller.gave_up.is_set():
        abandon_threads(int(not verdict.passed))
    raise typer.Exit(int(not verdict.passed))


def _refuse_overwriting(*paths: Path | None) -> None:
    files = [path.resolve() for path in paths if path is not None]
    for path in files:
        if files.count(path) > 1:
            raise MemobsError(
                f"{path} is named twice; the set, the baseline and each report need a file each"
            )
