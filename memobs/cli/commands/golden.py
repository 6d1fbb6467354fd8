"""``memobs golden``"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from memobs.cli.app import EVALUATE, Db, Json, app, connect
from memobs.cli.output import print_json, say
from memobs.events import DEFAULT_SYSTEM

golden = typer.Typer(help="Score recall against a golden set, and build one.", no_args_is_help=True)
app.add_typer(golden, name="golden", rich_help_panel=EVALUATE)


@golden.command()
def run(
    file: Annotated[Path, typer.Argument(metavar="SET")],
    target: Annotated[str, typer.Option(metavar="MODULE:NAME")],
    k: Annotated[int, typer.Option("--k", min=1)] = 5,
    system: str = DEFAULT_SYSTEM,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Score recall.

    Example: `memobs golden run golden.jsonl --target myapp.memory:search --k 5`
    """
    from memobs.golden import files, isolation, recording, runner, targets

    golden_set = files.read_set(file)
    isolation.stop_recording()
    done = runner.Runner(targets.load_target(target), k).run(golden_set)
    with connect(db, create=True) as database:
        recording.record(database, done, system)
    summary = done.summary
    if as_json:
        by_category = {name: one.metrics for name, one in done.by_category.items()}
        counts = {"cases": summary.cases, "errors": summary.errors}
        print_json(counts | {"metrics": summary.metrics, "by_category": by_category})
    else:
        for name, value in summary.metrics.items():
            say(f"{name}: {value}")
    if summary.errors:
        raise typer.Exit(1)
