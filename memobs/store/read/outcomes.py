"""Finding the system of an outcome that names none, as feedback that comes after its turn often does."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from memobs.errors import StoreError
from memobs.events import DEFAULT_SYSTEM
from memobs.records.types import OutcomeRecord, Record
from memobs.store.engines.conditions import Sql
from memobs.store.engines.database import PAGE, Database
from memobs.store.events.stores import select
from memobs.store.schema.rows import DECISIONS, TRACES
from memobs.store.write.tally import OVERFLOW


def with_systems(db: Database, records: Sequence[Record]) -> list[Record]:
    """Give each such outcome the system of its turn, or else the only system that there is."""
    unnamed = {
        n for n, r in enumerate(records) if type(r) is OutcomeRecord and r.stamp.system == DEFAULT_SYSTEM
    }
    if not unnamed:
        return list(records)
    others = [record.stamp for record in records if type(record) is not OutcomeRecord]
    systems, by_turn = {stamp.system for stamp in others}, {stamp.turn: stamp.system for stamp in others}
    by_turn.pop(None, None)
    with suppress(StoreError):  # The write that follows reports a database that is down.
        systems.update(name for (name,) in db.select(["name"], "label_values WHERE label = 'system'"))
        if len(systems) > 1:
            by_turn |= _stored(db, list({records[n].stamp.turn for n in unnamed} - {None, *by_turn}))
    only = next(iter(systems)) if len(systems) == 1 and OVERFLOW not in systems else DEFAULT_SYSTEM
    return [
        r._replace(stamp=r.stamp._replace(system=by_turn.get(r.stamp.turn, only))) if n in unnamed else r
        for n, r in enumerate(records)
    ]


def _stored(db: Database, turns: list[str | None]) -> dict[str | None, str]:
    """Give the system of each turn's latest search, or else that of its latest write."""
    return {
        turn: system
        for table in (DECISIONS, TRACES)
        for start in range(0, len(turns), PAGE)
        for turn, system in select(
            db, table, ["turn", "system"], Sql.among("turn", turns[start : start + PAGE]), ["pk"]
        )
    }
