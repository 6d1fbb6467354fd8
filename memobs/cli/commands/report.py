"""``memobs report``"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from memobs.cli.app import EXPORT, ConfigFile, Db, System, app, connect
from memobs.cli.output import say
from memobs.cli.render.findings import require_system
from memobs.core import clock
from memobs.core.errors import MemobsError
from memobs.text.times import parse_span


@app.command(rich_help_panel=EXPORT)
def report(
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="Where to write it.")] = Path(
        "memobs-report.html"
    ),
    since: Annotated[str, typer.Option(metavar="WHEN", help="A time, or a duration ago.")] = "42d",
    with_text: Annotated[
        bool, typer.Option("--with-text", help="Add the memories and queries behind each finding.")
    ] = False,
    system: System = None,
    db: Db = None,
    config_path: ConfigFile = None,
) -> None:
    """Write the findings and curves as one HTML file that can be mailed. It holds no memory text.

    Example: `memobs report --since 7d --out week.html`
    """
    from memobs.files import config_file
    from memobs.server.web.report import write_report

    span, loaded = parse_span(since, clock.now()), config_file.load(config_path)
    if out.is_file() and out.suffix.lower() not in (".html", ".htm"):
        raise MemobsError(f"{out} exists and is not an HTML file; give --out another name")
    with connect(db) as database:
        require_system(database, system)
        write_report(database, loaded, out, span=span, system=system, with_text=with_text)
    say(f"Wrote {out.resolve()}{', which holds memory text' * with_text}")
