"""``memobs why``"""

from __future__ import annotations

from typing import Annotated

import typer

from memobs.cli.app import EXPLAIN, ConfigFile, Db, Json, System, app, connect
from memobs.cli.output import print_json
from memobs.cli.render import explaining, explaining_json
from memobs.cli.render.findings import require_system
from memobs.core.errors import MemobsError
from memobs.explain import lookup
from memobs.explain.life import life_of
from memobs.files import config_file
from memobs.store import TextMatch, stored_name

why = typer.Typer(
    help="Explain an answer, or trace a memory to the write that made it.", no_args_is_help=True
)
app.add_typer(why, name="why", rich_help_panel=EXPLAIN)

Id = Annotated[str, typer.Argument(metavar="ID")]
Owner = Annotated[str | None, typer.Option(metavar="NAME", help="Whose, if several owners use this id.")]


@why.command()
def turn(
    id: Id,
    expect: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The fact that the answer needed, in any words.")
    ] = None,
    owner: Owner = None,
    db: Db = None,
    config_path: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Show what a turn retrieved, injected, wrote and answered; and where an expected fact stopped.

    Example: `memobs why turn t-17 --expect peanuts`
    """
    from memobs.explain.story import story_of
    from memobs.scan.options import read_options

    options = None if expect is None else read_options(config_file.load(config_path))
    expected = None if expect is None else TextMatch(expect)
    with connect(db) as database, database.reading():
        found = lookup.turn(database, id, owner)
        story = story_of(database, found, expected, stored_name(database, owner), options)
    if as_json:
        print_json(explaining_json.story(story))
    else:
        explaining.print_story(story)


@why.command()
def memory(id: Id, owner: Owner = None, system: System = None, db: Db = None, as_json: Json = False) -> None:
    """Show each version of a memory, the write behind it, and where it was injected.

    Example: `memobs why memory m-204 --owner u-42`
    """
    with connect(db) as database, database.reading():
        require_system(database, system)
        found = lookup.namesakes(database, id, owner, system)
        if len(found) > 1:
            whose = ", ".join(f"{m.entry.owner or 'nobody'} in {m.entry.system}" for m in found[:5])
            raise MemobsError(f"several memories have the id {id!r} ({whose}); add --owner or --system")
        life = life_of(database, found[0])
    if as_json:
        print_json(explaining_json.life(life))
    else:
        explaining.print_life(life)


@why.command()
def write(id: Id, db: Db = None, as_json: Json = False) -> None:
    """Show one write decision.

    Example: `memobs why write 3f9c02a1b7d40000001c`
    """
    with connect(db) as database, database.reading():
        found = lookup.write(database, id)
    if as_json:
        print_json(explaining_json.write(found))
    else:
        explaining.print_write(found, depth=0, when=True)
