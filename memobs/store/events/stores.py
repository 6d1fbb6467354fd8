"""Finding a database's stores of events, and reading them as one."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from operator import itemgetter
from typing import TYPE_CHECKING, Any, TypeAlias

from memobs.core import forks, settings
from memobs.core.errors import EventStoreError
from memobs.store.engines.conditions import Sql
from memobs.store.engines.database import Database, Lock
from memobs.store.events.interface import EventStore, EventTables

if TYPE_CHECKING:
    from memobs.store.events.clickhouse import ClickHouse

Where: TypeAlias = Sql | Callable[[str], Sql]
"""A condition, or a function that gives it in a dialect."""


def clickhouse_at(address: str, db: Database, patient: bool = False) -> ClickHouse:
    """A *patient* one waits an hour for an answer, as changing a large table needs."""
    with forks.held_off():
        from memobs.store.events.clickhouse import ClickHouse

    return ClickHouse(address, db.id, patient, json.loads(db.value("SELECT pruned FROM event_store") or "[]"))


def clickhouse_of(db: Database, patient: bool = False) -> ClickHouse | None:
    """The ClickHouse that the database's events have gone to, if any."""
    if (name := db.value("SELECT name FROM event_store")) is None:
        return None
    if not (address := settings.current().events):
        raise EventStoreError(f"the events of {db.name} are in {name}; set MEMOBS_EVENTS to its address")
    return clickhouse_at(address, db, patient)


def stores_of(db: Database, patient: bool = False) -> list[EventStore]:
    """Read them in this order. A row that is being moved is then found once or twice, and never missed."""
    clickhouse = clickhouse_of(db, patient)
    return [EventTables(db), clickhouse] if clickhouse else [EventTables(db)]


@contextmanager
def held_still(db: Database) -> Iterator[list[EventStore]]:
    """Give the stores, and let no row move between them meanwhile."""
    with db.exclusive(Lock.ARCHIVE) if clickhouse_of(db) else nullcontext():
        yield stores_of(db, patient=True)


def select(
    db: Database,
    table: str,
    columns: Sequence[str],
    where: Where,
    order: Sequence[str] = (),
    limit: int | None = None,
) -> list[Any]:
    """Select from every store. Each part of the *order* is an expression that is never null."""
    stores = stores_of(db)
    conditions = [where if isinstance(where, Sql) else where(store.dialect) for store in stores]
    if len(stores) == 1:
        return stores[0].select(table, columns, conditions[0], order, limit)
    keys = [part.removesuffix(" DESC") for part in order]
    wanted = list(dict.fromkeys(["pk", *columns, *keys]))
    found = {
        row[0]: row
        for store, condition in zip(stores, conditions, strict=True)
        for row in store.select(table, wanted, condition, order, limit)
    }
    rows, places = list(found.values()), list(map(wanted.index, columns))
    for key, part in reversed(list(zip(keys, order, strict=True))):
        rows.sort(key=itemgetter(wanted.index(key)), reverse=key != part)
    return [tuple([row[place] for place in places]) for row in rows[:limit]]
