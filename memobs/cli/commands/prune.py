"""``memobs prune``"""

from __future__ import annotations

from typing import Annotated

import typer

from memobs.cli.app import DATA, Db, Json, app, connect
from memobs.cli.output import print_json, progress, say
from memobs.core import clock


@app.command(rich_help_panel=DATA)
def prune(
    older_than: Annotated[str, typer.Option(metavar="DURATION", help="Such as 12h, 30d or 1y.")],
    archive: Annotated[
        str | None,
        typer.Option(
            metavar="FOLDER",
            help="Remembered for later commands. Default: MEMOBS_ARCHIVE, or beside a SQLite file.",
        ),
    ] = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Move old events into Parquet files. Curves, counters and recall counts stay as they are.

    `memobs sql` and `memobs why` still read them.

    Example: `memobs prune --older-than 30d`
    """
    from memobs.store import admin

    before = clock.now() - clock.parse_duration(older_than)
    with connect(db) as database, progress() as bar:
        task = bar.add_task("Pruning", total=admin.count_older(database, before))
        done = admin.prune(database, before, archive, lambda rows: bar.advance(task, rows))
    if as_json:
        print_json({"rows": done.rows, "files": done.files, "bytes": done.bytes, "archive": str(done.folder)})
    elif done.rows:
        say(
            f"Moved to {done.folder}: {done.rows.total():,} events, in {done.bytes / 1e6:,.1f} MB of Parquet."
        )
    else:
        say(f"No event is older than {older_than}.")
