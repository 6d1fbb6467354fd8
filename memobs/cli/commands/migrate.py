"""``memobs migrate``"""

from __future__ import annotations

from typing import Annotated

import typer

from memobs.cli.app import DATA, Db, Json, app, connect, location
from memobs.cli.output import print_json, progress, say
from memobs.errors import MemobsError


@app.command(rich_help_panel=DATA)
def migrate(
    to: Annotated[str, typer.Option(metavar="URL", help="An empty PostgreSQL database or schema.")],
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Copy a SQLite database into PostgreSQL, whole or not at all. It is safe to run again.

    Example: `memobs migrate --db memobs.db --to postgresql://memobs@db.internal/memobs`
    """
    from memobs.store import admin

    if not to.startswith("postgres") or "://" not in to or "://" in location(db):
        raise MemobsError(
            "migrate copies a SQLite file, named by --db, to a postgresql:// URL, named by --to"
        )
    with connect(db) as source, connect(to, create=True) as target, progress() as bar:
        task = bar.add_task("Copying", total=sum(admin.row_counts(source).values()))
        rows = admin.migrate(source, target, lambda count: bar.advance(task, count))
    if as_json:
        print_json({"rows": rows})
    elif rows:
        say(f"Copied {sum(rows.values()):,} rows to {target.name}. Set MEMOBS_DB to its URL on every host.")
    else:
        say(f"{target.name} already holds everything in {source.name}.")
