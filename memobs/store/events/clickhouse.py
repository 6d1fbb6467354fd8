"""ClickHouse as a store of events."""

from __future__ import annotations

import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, cast

from memobs.core.errors import EventStoreError
from memobs.store.engines.conditions import Sql
from memobs.store.engines.database import Row
from memobs.store.events.clickhouse_client import Location, connected
from memobs.store.events.clickhouse_tables import PROMPT_CLEANUP, on_cluster, statements, stored_in
from memobs.store.events.interface import select_text
from memobs.store.schema.rows import EVENT_TABLES

if TYPE_CHECKING:
    from clickhouse_connect.driver import Client

_NAMES = (*EVENT_TABLES, "hits")
# A server keeps its log of queries for ever, and these hold owners' names and words.
_READING = {
    "max_query_size": 64 * 2**20,
    "max_ast_elements": 10**6,
    "prefer_global_in_and_join": 1,
    "log_queries": 0,
}
_CHANGING = _READING | {"mutations_sync": 1, "lightweight_deletes_sync": 1}
_INSERTING = {"async_insert": 0, "insert_deduplicate": 1, "max_partitions_per_insert_block": 0}
_ON_A_CLUSTER = {"distributed_ddl_task_timeout": 3_600, "distributed_ddl_output_mode": "throw_only_active"}
"""A replica that is down is not waited for. It makes the change when it is back."""
_AT_ONCE = 100_000
"""Rows in one mutation."""
_PURGE_TIMEOUT = 180.0


class PrunedRange(NamedTuple):
    """Rows that are in the archive: those of a stretch of time, up to a number."""

    table: str
    start: int
    end: int
    last: int

    @property
    def condition(self) -> Sql:
        return Sql("occurred_at >= ? AND occurred_at < ? AND pk <= ?", self.start, self.end, self.last)


class ClickHouse:
    """The events of one database. It gives no rows that have been *pruned*, even if it still has them."""

    dialect = "clickhouse"

    def __init__(self, address: str, database_id: str, patient: bool, pruned: Sequence[Row]) -> None:
        self._address, self._database_id, self._patient = Location(address), database_id, patient
        self.name = self._address.name
        self.pruned = list(map(PrunedRange._make, pruned))

    def create(self) -> None:
        """Make the tables, unless they are there."""
        if self.lacks_tables():
            with connected(self._address, self._patient) as connection:
                for statement in statements(self._database_id, self._address.cluster):
                    connection.client.command(statement)

    def lacks_tables(self) -> bool:
        """Whether a table has yet to be made. Raises `EventStoreError` if one belongs to someone else."""
        query = "SELECT name, comment FROM system.tables WHERE database = currentDatabase() AND name IN %s"
        with connected(self._address, self._patient) as connection:
            owners = {row[0]: row[1] for row in connection.client.query(query, [_NAMES]).result_rows}
        if taken := [name for name, owner in owners.items() if owner != self._database_id]:
            raise EventStoreError(
                f"the table {min(taken)} in {self.name} belongs to another database or program; "
                "give each memobs database a ClickHouse database of its own"
            )
        return len(owners) < len(_NAMES)

    def select(
        self,
        table: str,
        columns: Sequence[str],
        where: Sql,
        order: Sequence[str] = (),
        limit: int | None = None,
        offset: int = 0,
    ) -> list[Any]:
        where = self.unpruned(table, where)
        query = _bound(select_text(table, columns, where, order, limit, offset), where)
        with self._client() as client:
            return list(client.query(*query, settings=_READING).result_rows)

    def append(self, table: str, columns: Sequence[str], rows: Sequence[Row], token: str) -> None:
        with self._client() as client:
            settings = _INSERTING | (_quorum(client, table) if self._address.cluster else {})
            client.insert(table, rows, columns, settings=settings | {"insert_deduplication_token": token})

    def update(self, table: str, column: str, value: object, where: Sql) -> None:
        for rows in self._by_number(table, where):
            change = Sql(f"UPDATE {column} = ? WHERE {rows.text}", value, *rows.parameters)
            self._change(f"ALTER TABLE {self._stored_in(table)}", change)

    def delete(self, table: str, where: Sql) -> int:
        """Write each part that has such a row again, so that no byte of the row is left in it."""
        alter, count = f"ALTER TABLE {self._stored_in(table)}", self._count(table, where)
        if self._count(table, where, with_deleted=True) > count:
            self._change(alter, Sql("APPLY DELETED MASK"))
        for rows in self._by_number(table, where) if count else ():
            self._change(f"{alter} DELETE WHERE", rows)
        return count

    def catch_up(self) -> None:
        """Wait until every running replica has every row, so that an erasure misses none."""
        for table in EVENT_TABLES if (cluster := self._address.cluster) else ():
            self._change(f"SYSTEM SYNC REPLICA{on_cluster(cluster)} {table}_local", Sql("LIGHTWEIGHT"))

    def purge(self) -> None:
        """Remove the records of finished mutations, and wait until the parts that they replaced are gone."""
        cluster, deadline = self._address.cluster, time.monotonic() + _PURGE_TIMEOUT
        tables = Sql.among("table", [f"{table}_local" if cluster else table for table in EVENT_TABLES])
        ours = Sql.all([Sql("database = currentDatabase()"), tables])
        with suppress(EventStoreError):  # It fails if there is none. An earlier release's may hold a name.
            self._change("KILL MUTATION WHERE is_done AND", ours)
        for table in EVENT_TABLES:
            self._change(f"ALTER TABLE {self._stored_in(table)} MODIFY SETTING", Sql(PROMPT_CLEANUP))
        with self._client() as client:
            old = f"SELECT name, _state FROM system.parts WHERE NOT active AND {ours.text}"
            replaced = left = {row[0] for row in client.query(*_bound(old, ours)).result_rows}
            while left:
                if time.monotonic() > deadline:
                    raise EventStoreError(f"{self.name} still has the erased rows in old parts; run it again")
                time.sleep(0.2)
                left = replaced.intersection(row[0] for row in client.query(*_bound(old, ours)).result_rows)

    def delete_pruned(self) -> None:
        """Mark them as deleted, which is quick. ClickHouse frees their space when it next merges."""
        for table in {each.table for each in self.pruned}:
            where = Sql.any(each.condition for each in self.pruned if each.table == table)
            self._change(f"DELETE FROM {self._stored_in(table)} WHERE", where)
        self.pruned = []

    def export(self, table: str, columns: Sequence[str], path: Path) -> None:
        """Write a whole table into a Parquet file."""
        where = self.unpruned(table, Sql.all([]))
        query = _bound(select_text(table, columns, where, (), None, 0), where)
        with (
            self._client() as client,
            path.open("wb") as file,
            client.raw_stream(*query, fmt="Parquet") as rows,
        ):
            shutil.copyfileobj(cast("BinaryIO", rows), file)

    def _by_number(self, table: str, where: Sql) -> list[Sql]:
        """Name the rows by their numbers, since ClickHouse keeps the text of each mutation."""
        query = _bound(f"SELECT pk FROM {table} WHERE {where.text}", where)
        with self._client() as client:
            numbers = [str(pk) for (pk,) in client.query(*query, settings=_READING).result_rows]
        return [
            Sql(f"pk IN ({', '.join(numbers[n : n + _AT_ONCE])})") for n in range(0, len(numbers), _AT_ONCE)
        ]

    def _count(self, table: str, where: Sql, with_deleted: bool = False) -> int:
        """Count rows, perhaps with those that are marked as deleted and still take up bytes."""
        settings = _READING | {"apply_deleted_mask": int(not with_deleted)}
        query = _bound(f"SELECT count() FROM {table} WHERE {where.text}", where)
        with self._client() as client:
            return int(client.query(*query, settings=settings).result_rows[0][0])

    def _change(self, beginning: str, rest: Sql) -> None:
        with self._client() as client:
            settings = _CHANGING | (_ON_A_CLUSTER if self._address.cluster else {})
            client.command(*_bound(f"{beginning} {rest.text}", rest), settings=settings)

    def _stored_in(self, table: str) -> str:
        return stored_in(table, self._address.cluster)

    def unpruned(self, table: str, where: Sql) -> Sql:
        gone = [each.condition for each in self.pruned if each.table == table]
        return Sql.all([where, *(Sql(f"NOT ({each.text})", *each.parameters) for each in gone)])

    @contextmanager
    def _client(self) -> Iterator[Client]:
        with connected(self._address, self._patient) as connection:
            if self._database_id not in connection.checked:
                if self.lacks_tables():
                    raise EventStoreError(
                        f"{self.name} does not have this database's events; check MEMOBS_EVENTS"
                    )
                connection.checked.add(self._database_id)
            yield connection.client


def _quorum(client: Client, table: str) -> dict[str, Any]:
    """Wait for most replicas to have the rows. Not of two, or one restart would stop all shipping."""
    count = (
        "SELECT max(total_replicas) FROM system.replicas WHERE database = currentDatabase() AND table = %s"
    )
    replicas = client.query(count, [f"{table}_local"]).result_rows[0][0]
    return {"distributed_foreground_insert": 1, "insert_quorum": "auto" if replicas > 2 else 0}


def _bound(text: str, condition: Sql) -> tuple[str, Sequence[object] | None]:
    if not condition.parameters:
        return text, None
    return text.replace("%", "%%").replace("?", "%s"), condition.parameters
