"""The tables in ClickHouse. They have the names and the columns of the database's tables of events."""

from __future__ import annotations

from collections.abc import Iterator
from typing import get_args, get_type_hints

from memobs.core.clock import DAY
from memobs.store.schema.rows import DECISIONS, EVENT_TABLES, TRACES, HitFlag

_TYPES = {int: "Int64", float: "Float64", bool: "Bool"}
_NULLABLE_JSON = ("replaces", "tags")
_FEW_VALUES = ("system", "status", "counter", "op", "cause", "evidence", "scope", "kind")
_LOOKED_UP = ("turn", "owner", "event_id")
PROMPT_CLEANUP = (
    "old_parts_lifetime = 1, cleanup_delay_period = 2, cleanup_delay_period_random_add = 1, "
    "max_cleanup_delay_period = 5"
)
"""A part that an erasure has replaced still holds the text, so it must not stay long."""
# A row is deleted from the database once it is here, so it must be on the disk.
_SETTINGS = f"index_granularity = 1024, fsync_after_insert = 1, fsync_part_directory = 1, {PROMPT_CLEANUP}"
_ALONE = f"{_SETTINGS}, non_replicated_deduplication_window = 1000"
_REPLICATED = f"{_SETTINGS}, replicated_deduplication_window_seconds = {90 * 86_400}"

_HITS = f"""
    SELECT pk AS trace, occurred_at, time, system, owner, turn, rank, hit.1 AS version, hit.2 AS score,
        hit.3 AS tokens,
        {", ".join(f"bitAnd(hit.4, {m.value}) > 0 AS {str(m.name).lower()}" for m in HitFlag)}
    FROM (
        SELECT pk, occurred_at, time, system, owner, turn, JSONExtract(
            hits, 'Array(Tuple(Nullable(Int64), Nullable(Float64), Nullable(Int64), UInt8))'
        ) AS unpacked FROM {TRACES}
    ) ARRAY JOIN unpacked AS hit, arrayEnumerate(unpacked) AS rank
"""


def stored_in(table: str, cluster: str | None) -> str:
    """The table that holds the rows, as a statement that changes it names it."""
    return f"{table}_local{on_cluster(cluster)}" if cluster else table


def statements(database_id: str, cluster: str | None) -> Iterator[str]:
    """Make whatever is missing. Each one's comment is the id of the database whose events it holds."""
    for table in EVENT_TABLES:
        engine = "MergeTree"
        if cluster:
            path = f"/clickhouse/tables/{{shard}}/{database_id}/{table}"
            engine = f"ReplicatedMergeTree('{path}', '{{replica}}')"
        yield (
            f"CREATE TABLE IF NOT EXISTS {stored_in(table, cluster)} ({', '.join(_columns(table))}) "
            f"ENGINE = {engine} PARTITION BY intDiv(occurred_at, {30 * DAY}) ORDER BY (occurred_at, pk) "
            f"SETTINGS {_REPLICATED if cluster else _ALONE} COMMENT '{database_id}'"
        )
        if cluster:
            yield (
                f"CREATE TABLE IF NOT EXISTS {table}{on_cluster(cluster)} AS {table}_local ENGINE = "
                f"Distributed({_quoted(cluster)}, currentDatabase(), {table}_local, intHash64(pk)) "
                f"COMMENT '{database_id}'"
            )
    yield f"CREATE VIEW IF NOT EXISTS hits{on_cluster(cluster)} AS ({_HITS}) COMMENT '{database_id}'"


def _columns(table: str) -> Iterator[str]:
    yield "pk Int64 CODEC(Delta, ZSTD)"
    for name, hint in get_type_hints(EVENT_TABLES[table]).items():
        options = get_args(hint) if type(None) in get_args(hint) else (hint,)
        kind = _TYPES.get(options[0], "String")
        if len(options) > 1 or name in _NULLABLE_JSON:
            kind = f"Nullable({kind})"
        codec = "Delta, ZSTD" if name == "occurred_at" else "ZSTD"
        yield f"{name} {f'LowCardinality({kind})' if name in _FEW_VALUES else kind} CODEC({codec})"
    yield "time DateTime64(6, 'UTC') ALIAS fromUnixTimestamp64Micro(occurred_at, 'UTC')"
    yield "INDEX by_pk pk TYPE minmax GRANULARITY 1"
    for name in (*_LOOKED_UP, "entry") if table == DECISIONS else _LOOKED_UP:
        yield f"INDEX by_{name} {name} TYPE bloom_filter(0.001) GRANULARITY 1"


def on_cluster(cluster: str | None) -> str:
    return f" ON CLUSTER {_quoted(cluster)}" if cluster else ""


def _quoted(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
