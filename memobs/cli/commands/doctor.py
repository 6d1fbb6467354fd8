"""``memobs doctor``"""

from __future__ import annotations

import typer
from rich.table import Table

from memobs.cli.app import WATCH, Db, Json, app
from memobs.cli.output import plain, print_block, print_json

_STYLES = {"ok": "green", "note": "yellow", "problem": "bold red"}


@app.command(rich_help_panel=WATCH)
def doctor(db: Db = None, as_json: Json = False) -> None:
    """Say why nothing is being recorded, and what memobs can see of each installed memory system.

    Run it as the application's user, with its environment and in its directory. It exits 1 on a problem.

    Example: `memobs doctor --db /var/lib/agent/memobs.db`
    """
    from memobs.delivery.client import try_agent
    from memobs.health.doctor import diagnose

    observations = list(diagnose(db, try_agent))
    if as_json:
        print_json({"observations": [observation._asdict() for observation in observations]})
    else:
        table = Table.grid(padding=(0, 2))
        for overflow in ("ellipsis", "ellipsis", "fold"):
            table.add_column(no_wrap=overflow != "fold", overflow=overflow)
        for verdict, subject, message in observations:
            table.add_row(plain(verdict, _STYLES[verdict]), plain(subject, "bold"), plain(message))
        print_block(table)
    if any(observation.verdict == "problem" for observation in observations):
        raise typer.Exit(1)
