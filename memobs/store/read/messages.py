"""Finding the message that led to each entry."""

from __future__ import annotations

from collections.abc import Collection

from memobs.store.engines.conditions import Sql
from memobs.store.engines.database import PAGE, Database
from memobs.store.events.stores import select
from memobs.store.schema.rows import DECISIONS, TRACES
from memobs.text.terms import terms


def behind(db: Database, system: str, owners: Collection[str]) -> dict[tuple[str, str], str]:
    """By owner and id: what the latest write was given, or else the first query of that write's turn.

    A turn may search for one thing and store another, so its query must share a word with the entry.
    """
    found: dict[tuple[str, str], str] = {}
    for owner in owners:
        theirs = [Sql("system = ?", system), Sql("owner = ?", owner) if owner else Sql("owner IS NULL")]
        wrote = Sql.all([*theirs, Sql("op IN ('ADD', 'UPDATE') AND status = 'ok' AND memory_id IS NOT NULL")])
        rows = select(
            db, DECISIONS, ["memory_id", "message", "turn", "text_after"], wrote, ["occurred_at", "pk"]
        )
        latest = {id: rest for id, *rest in rows}
        turns = list({turn for message, turn, _ in latest.values() if turn and not message})
        queries: dict[str, str] = {}
        for start in range(0, len(turns), PAGE):
            where = Sql.all([*theirs, Sql.among("turn", turns[start : start + PAGE])])
            queries.update(select(db, TRACES, ["turn", "query"], where, ["pk DESC"]))
        for id, (message, turn, text) in latest.items():
            if message or terms(queries.get(turn) or "") & terms(text or ""):
                found[owner, id] = message or queries[turn]
    return found
