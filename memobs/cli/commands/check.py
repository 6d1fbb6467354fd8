"""``memobs check``"""

from __future__ import annotations

from contextlib import suppress
from typing import Annotated

import typer

from memobs.cli.app import WATCH, ConfigFile, Db, Json, System, app, connect
from memobs.cli.output import print_json, say
from memobs.cli.render.findings import print_findings, print_unjudged, report_json, require_system
from memobs.core import clock
from memobs.core.errors import StoreError
from memobs.health import curves
from memobs.text.times import parse_span


@app.command(rich_help_panel=WATCH)
def check(
    db: Db = None,
    system: System = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="WHEN", help="List every episode since a time, or a duration ago."),
    ] = None,
    as_json: Json = False,
    config_path: ConfigFile = None,
) -> None:
    """Say what is going wrong, since when, and what to do. Exits with 1 if there is a finding.

    Example: `memobs check --since 90d`
    """
    from memobs.files import config_file
    from memobs.health import findings

    now, loaded = clock.now(), config_file.load(config_path)
    span = None if since is None else parse_span(since, now)
    with connect(db) as database:
        require_system(database, system)
        with suppress(StoreError):  # A database that this user may only read can still be checked.
            findings.save_open(database, loaded, now)
        if span is None:
            report = findings.current(database, loaded, now, system)
        else:
            report = findings.episodes(database, loaded, now - span, now, system)
        findings.note_changes(database, report, now)
        empty = not curves.systems(database)
    if as_json:
        print_json(report_json(report))
    elif empty and not report.findings:
        say(f"Nothing has been recorded in {database.name} yet. `memobs doctor` says why.")
    else:
        print_unjudged(report)
        print_findings(report)
    raise typer.Exit(1 if report.findings else 0)
