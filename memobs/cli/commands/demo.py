"""``memobs demo``"""

from __future__ import annotations

import os
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from memobs.cli.app import WATCH, app
from memobs.cli.commands.status import status
from memobs.cli.output import progress, say
from memobs.errors import MemobsError


@app.command(rich_help_panel=WATCH)
def demo(
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="A new or empty folder. Default: a temporary one.")
    ] = None,
) -> None:
    """Run an example memory through healthy weeks and an incident, and show what memobs makes of it.

    It needs no network or key, and ignores your own database and settings.

    Example: `memobs demo --out memobs-demo`
    """
    from memobs.demo.run import run
    from memobs.demo.story import DAYS, PEOPLE, Story

    for name in [name for name in os.environ if name.startswith(("MEMOBS_", "OTEL_"))]:
        del os.environ[name]
    db = str(_folder(out) / "memobs.db")
    story = Story(datetime.now(UTC).replace(minute=0, second=0, microsecond=0))
    say(f"An assistant remembers things for {PEOPLE} simulated users over six weeks.")
    say(f"On {story.breaks_at:%Y-%m-%d} a deploy breaks its deduplication. Nothing raises an error.")
    with progress() as bar:
        for _ in bar.track(run(story, db), total=DAYS, description="Simulating"):
            pass
    say("")
    status(db=db, config_file=Path(os.devnull))
    say(f"The database is {db}")


def _folder(out: Path | None) -> Path:
    try:
        if out is None:
            return Path(tempfile.mkdtemp(prefix="memobs-demo-"))
        out.mkdir(parents=True, exist_ok=True)
        if any(out.iterdir()):
            raise MemobsError(f"{out} is not empty; give --out a new folder")
    except OSError as error:
        raise MemobsError(f"{error.filename}: {error.strerror}") from None
    return out.resolve()
