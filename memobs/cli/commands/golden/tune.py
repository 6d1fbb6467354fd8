"""``memobs golden tune``"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from memobs.cli import options
from memobs.cli.app import Db, Json, connect, location
from memobs.cli.output import print_json
from memobs.cli.render.runs import progress_bar
from memobs.core import clock
from memobs.core.errors import MemobsError
from memobs.targets import defaults

_DEEPEST = 20


def tune(
    file: options.SetPath,
    target: Annotated[
        list[str],
        typer.Option(metavar="MODULE:NAME", help=f"{options.TARGET_HELP} Give two to compare them."),
    ],
    k: Annotated[
        int, typer.Option("--k", "-k", min=1, max=1_000, metavar="N", help="The highest k to try.")
    ] = _DEEPEST,
    budget: Annotated[
        float | None, options.limit("The most tokens for a recall, on average.", "N", None)
    ] = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", metavar="FILE", help="Draw it as HTML.")] = None,
    system: options.SystemName = None,
    timeout: options.Timeout = defaults.DEFAULT_TIMEOUT,
    concurrency: options.Concurrency = 1,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    column: options.ColumnNames = None,
    no_store: options.NoStore = False,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Find the cheapest k and score threshold that lose no recall. Exit 1 if a search fails.

    Example: `memobs golden tune golden.jsonl --target myapp.memory:search --budget 300`
    """
    from memobs.cli.hosting import exit_command, hosted
    from memobs.cli.render import tuning as render
    from memobs.core import settings
    from memobs.files import disk
    from memobs.golden.runner import Runner
    from memobs.golden.tuning import Tuning
    from memobs.records.scrubber import Scrubber
    from memobs.server.web.report import tuning_page
    from memobs.store import StoredTuning, system_meant, tunings
    from memobs.targets.calling import Caller

    if len(target) > 2:
        raise MemobsError("give one --target, or two to compare")
    if out and out.resolve() == file.resolve():
        raise MemobsError(f"--out would overwrite the set {file}")
    golden_set = options.set_file(file, encoding, sheet, column).read()
    where, out, caller = location(db), out and out.absolute(), Caller(timeout, concurrency)
    tuned = []
    for spec in target:
        with hosted(spec) as loaded, progress_bar("Searching", len(golden_set.cases)) as advance:
            tuning = Tuning(golden_set, Runner(loaded, k, caller), advance)
        tuned.append(render.Tuned(spec, tuning, tuning.recommended(budget)))
    curves = [StoredTuning(t.target, golden_set.name, clock.now(), t.tuning.points, t.point) for t in tuned]
    if not no_store:
        with connect(where, create=True) as database:
            label = Scrubber(settings.current(), database.hash_key).label
            system = label(system_meant(database, system))
            tunings.save(database, curves[0]._replace(system=system, set_name=label(golden_set.name)))
    if as_json:
        print_json(render.as_json(golden_set, tuned))
    else:
        render.print_tuning(golden_set, tuned, budget)
    if out:
        disk.write(out, tuning_page(curves).encode())
    exit_command(not any(each.tuning.errors for each in tuned), caller)
