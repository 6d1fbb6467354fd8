"""DuckDB, in memory and offline."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import duckdb

from memobs.core.errors import MemobsError
from memobs.store.engines.database import Row, to_json

Duck: TypeAlias = duckdb.DuckDBPyConnection

_OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
# One thread also keeps rows in the order that they were loaded, which is the order of time.
_FRUGAL = {"threads": 1, "memory_limit": "384MB", "preserve_insertion_order": False}


@contextmanager
def engine(frugal: bool = False) -> Iterator[Duck]:
    """A DuckDB connection. A *frugal* one uses little memory and one thread, to spare the application."""
    with tempfile.TemporaryDirectory(prefix="memobs-") as spill:
        config: dict[str, Any] = {**_OFFLINE, **(_FRUGAL if frugal else {}), "temp_directory": spill}
        with duckdb.connect(config=config) as duck:
            duck.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield duck


@contextmanager
def explained(place: object = None) -> Iterator[None]:
    """Give DuckDB's and the file system's failures as one message."""
    try:
        yield
    except BrokenPipeError:
        raise  # The reader, such as head, has had enough.
    except OSError as error:
        raise MemobsError(f"{error.filename or place or 'the output'}: {error.strerror}") from None
    except duckdb.Error as error:
        # What follows LINE is the query again, with a caret that only lines up in a terminal of its own.
        message = " ".join(str(error).partition("\nLINE ")[0].split())
        raise MemobsError(f"{place}: {message}" if place else message) from None


def load(duck: Duck, table: str, types: Mapping[str, str], pages: Iterable[Sequence[Row]]) -> None:
    """Make a table of rows. A TIMESTAMP is given in microseconds.

    Each column of a page travels as one JSON array. Row by row is a hundred times slower, and DuckDB's
    own SQLite reader is a download, and a second SQLite that would undo this process's file locks.
    """
    columns = ", ".join(f'"{name}" {type}' for name, type in types.items())
    duck.execute(f"CREATE OR REPLACE TABLE {table} ({columns})")
    unpack = """unnest(from_json_strict(?, '["{}"]'))""".format
    values = [
        f"make_timestamp({unpack('BIGINT')})" if t == "TIMESTAMP" else unpack(t) for t in types.values()
    ]
    for rows in pages:
        if rows:
            arrays = list(map(to_json, zip(*rows, strict=True)))
            duck.execute(f"INSERT INTO {table} SELECT {', '.join(values)}", arrays)


def literal(text: str | Path) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def parquet(paths: Iterable[Path]) -> str:
    """The rows of exactly these files, for a FROM clause."""
    unglobbed = ("".join(f"[{c}]" if c in "*?[" else c for c in str(path)) for path in paths)
    files = ", ".join(map(literal, unglobbed))
    return f"read_parquet([{files}], hive_partitioning = false, union_by_name = true)"


def with_later_columns(source: str) -> str:
    """Add the columns that files of format 1 lack."""
    later = "NULL::VARCHAR AS tags, NULL::VARCHAR AS message"
    return f"(SELECT {later} WHERE false UNION ALL BY NAME FROM {source})"
