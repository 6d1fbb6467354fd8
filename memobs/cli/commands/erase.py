"""``memobs erase``"""

from __future__ import annotations

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from memobs.cli.app import DATA, Db, Json, app, connect, location
from memobs.cli.output import print_json, say
from memobs.core import settings
from memobs.core.errors import MemobsError
from memobs.text.display import printable


@app.command(rich_help_panel=DATA)
def erase(
    owner: Annotated[str, typer.Option(metavar="NAME", help="Exactly as the application names them.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Remove one owner's text and identity from the database and the archive, for good.

    Totals stay. The owner's later events are counted, and nothing else of them is kept.

    Example: `memobs erase --owner u-42`
    """
    from memobs.golden.erasing import drop_erased
    from memobs.scan import cache
    from memobs.store import admin, golden_runs

    if not owner:
        raise MemobsError("--owner is empty; name the owner to erase")
    # Scans of sources keep their verdicts in a file of the user's.
    cached = [str(cache.cache_file())] if cache.cache_file().is_file() else []
    if db is None and not cache.exists(location(None)):
        hint = "".join(f". For the verdicts of scans alone, give --db {path}" for path in cached)
        raise MemobsError(
            f"there is no database at {location(None)}, so nothing was erased; name it with --db{hint}"
        )
    if db is None and (endpoint := settings.current().endpoint) and not settings.is_set("db"):
        raise MemobsError(
            f"events go to the agent at {endpoint}, so nothing was erased; name its database with --db"
        )
    with ExitStack() as stack:
        places = dict.fromkeys([location(db), *cached])
        database, *others = [stack.enter_context(connect(place)) for place in places]
        whom = " and ".join(map(repr, admin.owners_meant(database, owner)))
        if not yes and not _agreed(f"Erase {whom} from {database.name}? This cannot be undone. [y/N] "):
            raise MemobsError("nothing was erased; answer y, or pass --yes")
        done = admin.erase(database, owner)
        for other in others:
            done.rows.update(admin.erase(other, owner).rows)
        if cases := sum(drop_erased(database, Path(path)) for path in golden_runs.generated(database)):
            done.rows["generated cases"], done.known = cases, True
    if as_json:
        print_json(
            {key: getattr(done, key) for key in ("rows", "archived", "files", "labels", "labels_kept")}
        )
    else:
        removed = [*done.rows.items(), *((f"archived {name}", rows) for name, rows in done.archived.items())]
        removed += [("labels that held the name", done.labels)] * bool(done.labels)
        if removed or done.known:
            say(f"Erased {whom}:" if removed else f"{whom} was erased before, and nothing is left.")
        for place, rows in removed:
            say(f"{rows:>10,}  {place}")
        for label in done.labels_kept:
            say(f"The label {label!r} holds the name, and stays because other owners carry it too.", "yellow")
        if done.known:
            say("From now on their events are counted, and keep no name or text.")
    if not done.known:
        raise MemobsError(
            f"nothing is stored for {owner!r} in {database.name}, and their later events are kept out of it. "
            "Is that the database? Names are case-sensitive"
        )


def _agreed(question: str) -> bool:
    print(printable(question), end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
