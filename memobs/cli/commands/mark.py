"""``memobs mark``"""

from __future__ import annotations

from typing import Annotated

import typer

from memobs.cli.app import WATCH, Db, System, app, connect
from memobs.cli.output import say
from memobs.core import clock
from memobs.core.errors import MemobsError
from memobs.store import deploys
from memobs.text.display import printable
from memobs.text.redaction import redact

_MAX_LENGTH = 200


@app.command(rich_help_panel=WATCH)
def mark(
    name: Annotated[str, typer.Argument(metavar="NAME", help="What changed, such as a version.")],
    at: Annotated[str | None, typer.Option(metavar="TIME", help="When, in ISO 8601. Default: now.")] = None,
    system: System = None,
    db: Db = None,
) -> None:
    """Mark a deploy, so that findings and plots show what changed just before.

    Example: `memobs mark "v2.4: new extraction prompt"`
    """
    if not 0 < len(name.strip()) <= _MAX_LENGTH:
        raise MemobsError(
            f"a mark's name must have 1 to {_MAX_LENGTH} characters; this has {len(name.strip())}"
        )
    deploy = deploys.Deploy(
        clock.now() if at is None else clock.parse_time(at),
        printable(system or ""),
        printable(redact(name.strip())),
    )
    with connect(db) as database:
        deploys.add(database, deploy)
    say(f"Marked {deploy.name} at {clock.to_iso(deploy.at)}, for {system or 'every system'}.")
