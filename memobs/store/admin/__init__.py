"""Erasing, pruning and copying a database, and running users' SQL on it."""

from memobs.store.admin.copy_to_postgres import migrate, row_counts
from memobs.store.admin.erasure import erase, owners_meant
from memobs.store.admin.move_to_clickhouse import move_to_clickhouse
from memobs.store.admin.retention import count_older, prune
from memobs.store.archive.engine import engine, explained
from memobs.store.archive.results import MAX_QUERY, run, simple, write_csv, write_json, write_parquet
from memobs.store.archive.views import VIEWS, create_views

__all__ = [
    "MAX_QUERY",
    "VIEWS",
    "count_older",
    "create_views",
    "engine",
    "erase",
    "explained",
    "migrate",
    "move_to_clickhouse",
    "owners_meant",
    "prune",
    "row_counts",
    "run",
    "simple",
    "write_csv",
    "write_json",
    "write_parquet",
]
