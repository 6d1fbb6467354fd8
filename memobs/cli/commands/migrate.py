"""``memobs migrate``"""

from __future__ import annotations

from typing import Annotated

import typer

from memobs.cli.app import DATA, Db, Json, app, connect, location
from memobs.cli.output import print_json, progress, say
from memobs.core import settings
from memobs.core.errors import MemobsError


@app.command(rich_help_panel=DATA)
def migrate(
    to: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="An empty PostgreSQL database, or a ClickHouse. Default: MEMOBS_EVENTS.",
        ),
    ] = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Copy a SQLite database into PostgreSQL, or move events and their archive to ClickHouse.

    It is safe to run again. A move to ClickHouse goes on from where it stopped.

    Example: `memobs migrate --db memobs.db --to postgresql://memobs@db.internal/memobs`
    """
    to = to or settings.current().events
    if to.startswith(("clickhouse", "chdb", "http")) and "://" in to:
        _to_clickhouse(to, db, as_json)
    elif to.startswith("postgres") and "://" in to and "://" not in location(db):
        _to_postgres(to, db, as_json)
    else:
        raise MemobsError(
            "migrate copies a SQLite file, named by --db, to a postgresql:// URL, named by --to; "
            "or moves any database's events to a clickhouse:// one"
        )


def _to_postgres(to: str, db: str | None, as_json: bool) -> None:
    from memobs.store import admin

    with connect(db) as source, connect(to, create=True) as target, progress() as bar:
        task = bar.add_task("Copying", total=sum(admin.row_counts(source).values()))
        rows = admin.migrate(source, target, lambda count: bar.advance(task, count))
    if as_json:
        print_json({"rows": rows})
    elif rows:
        say(f"Copied {sum(rows.values()):,} rows to {target.name}. Set MEMOBS_DB to its URL on every host.")
    else:
        say(f"{target.name} already holds everything in {source.name}.")


def _to_clickhouse(to: str, db: str | None, as_json: bool) -> None:
    from memobs.store import admin

    address, moved = settings.load(events=to).events, []
    with connect(db) as source, progress() as bar:
        task = bar.add_task("Moving", total=None)
        for count in admin.move_to_clickhouse(source, address):
            moved.append(count)
            bar.advance(task, count)
    if as_json:
        print_json({"rows": {"events": sum(moved)}})
    else:
        say(f"Moved {sum(moved):,} events. Set MEMOBS_EVENTS for `memobs serve` and for every command.")
