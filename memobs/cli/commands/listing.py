"""``memobs turns`` and ``memobs memories``"""

from __future__ import annotations

from itertools import islice
from typing import Annotated

import typer
from rich.table import Table

from memobs.cli.app import EXPLAIN, Db, Json, System, Tagged, app, connect, tags_given
from memobs.cli.output import plain, print_block, print_json, say
from memobs.cli.render import explaining_json
from memobs.cli.render.explaining import OUTCOME_STYLES, table, text_of
from memobs.cli.render.findings import require_system
from memobs.core import clock
from memobs.store import (
    MemoryFilter,
    MemoryView,
    TextMatch,
    TurnFilter,
    TurnResult,
    memories,
    stored_name,
    turns,
)
from memobs.text.display import shorten
from memobs.text.times import minute, parse_moment

Owner = Annotated[str | None, typer.Option(metavar="NAME", help="Only this owner's.")]
Limit = Annotated[int, typer.Option(min=1, max=100_000, help="At most this many.")]

_EXCERPT = 160


@app.command("turns", rich_help_panel=EXPLAIN)
def list_turns(
    owner: Owner = None,
    text: Annotated[str | None, typer.Option(help="Part of the query, the answer or a write.")] = None,
    outcome: Annotated[TurnResult | None, typer.Option(help="Only turns that ended so.")] = None,
    since: Annotated[str | None, typer.Option(metavar="WHEN", help="A time, or a duration ago.")] = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help="A time, or a duration ago.")] = None,
    limit: Limit = 20,
    system: System = None,
    db: Db = None,
    as_json: Json = False,
    tag: Tagged = None,
) -> None:
    """List and search turns, newest first.

    Example: `memobs turns --owner u-42 --outcome failure --since 2d`
    """
    now, text_match = clock.now(), None if text is None else TextMatch(text)
    span = parse_moment(since, now), parse_moment(until, now)
    with connect(db) as database, database.reading():
        require_system(database, system)
        wanted = TurnFilter(stored_name(database, owner), system, *span, text_match, outcome, tags_given(tag))
        found = list(islice(turns.search(database, wanted), limit))
    if as_json:
        return print_json({"turns": list(map(explaining_json.turn, found))})
    rows = [
        [
            minute(turn.at),
            turn.id,
            ", ".join(turn.owners),
            plain(turn.outcome, OUTCOME_STYLES[turn.outcome]),
            f"{turn.injected} of {turn.retrieved}" if turn.traces else None,
            turn.subject and shorten(turn.subject, _EXCERPT),
        ]
        for turn in found
    ]
    headers = ["When (UTC)", "Turn", "Owner", "Outcome", "Injected", "Query or write"]
    return _print(table(headers, rows, numbers=["Injected"]), "turn", limit)


@app.command("memories", rich_help_panel=EXPLAIN)
def list_memories(
    view: Annotated[MemoryView, typer.Argument(help="Which to list.")] = MemoryView.NEWEST,
    owner: Owner = None,
    text: Annotated[str | None, typer.Option(help="Part of the memory.")] = None,
    limit: Limit = 20,
    system: System = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """List and search memories: the newest, most used, never used, duplicated or removed.

    Example: `memobs memories never-used --text coffee`
    """
    text_match = None if text is None else TextMatch(text)
    with connect(db) as database, database.reading():
        require_system(database, system)
        wanted = MemoryFilter(view, stored_name(database, owner), system, text_match)
        found = list(islice(memories.search(database, wanted), limit))
    if as_json:
        return print_json({"memories": [explaining_json.memory(m) | {"copies": n} for m, n in found]})
    rows = [
        [
            minute(entry.first_seen_at),
            entry.id,
            entry.owner,
            f"{entry.recall_count:,}",
            f"{copies:,}" if copies else None,
            text_of(content and shorten(content, _EXCERPT)),
        ]
        for (entry, content), copies in found
    ]
    headers = ["First seen (UTC)", "Memory", "Owner", "Injected", "Copies", "Text"]
    return _print(table(headers, rows, numbers=["Injected", "Copies"]), "memory", limit)


def _print(listing: Table, kind: str, limit: int) -> None:
    if not listing.rows:
        say(f"No {kind} matches.")
        return
    print_block(listing)
    more = " --limit shows more." if len(listing.rows) == limit else ""
    say(f"`memobs why {kind} ID` explains one.{more}", "dim")
