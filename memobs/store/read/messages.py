"""Finding the message that led to each entry."""

from __future__ import annotations

from collections.abc import Collection

from memobs.store.engines.conditions import Sql
from memobs.store.engines.database import PAGE, Database
from memobs.store.events.stores import select
from memobs.store.schema.rows import DECISIONS, TRACES


def behind(db: Database, system: str, owners: Collection[str]) -> dict[tuple[str, str], str]:
    """By owner and id: what the latest write was given, or else the first query of that write's turn."""
    found: dict[tuple[str, str], str] = {}
    for owner in owners:
        theirs = [Sql("system = ?", system), Sql("owner = ?", owner) if owner else Sql("owner IS NULL")]
        wrote = Sql.all([*theirs, Sql("op IN ('ADD', 'UPDATE') AND status = 'ok' AND memory_id IS NOT NULL")])
        rows = select(db, DECISIONS, ["memory_id", "message", "turn"], wrote, ["occurred_at", "pk"])
        latest = {id: (message, turn) for id, message, turn in rows}
        turns = list({turn for message, turn in latest.values() if turn and not message})
        queries: dict[str, str] = {}
        for start in range(0, len(turns), PAGE):
            where = Sql.all([*theirs, Sql.among("turn", turns[start : start + PAGE])])
            queries.update(select(db, TRACES, ["turn", "query"], where, ["pk DESC"]))
        said = {(owner, id): message or queries.get(turn) for id, (message, turn) in latest.items()}
        found |= {key: message for key, message in said.items() if message}
    return found
