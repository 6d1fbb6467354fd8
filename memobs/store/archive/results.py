"""Running a user's query, and writing its rows out."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import duckdb

from memobs.core.errors import MemobsError
from memobs.store.archive.engine import Duck
from memobs.store.archive.views import VIEWS
from memobs.store.engines.database import PAGE

MAX_QUERY = 1_000_000

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


class QueryResult(NamedTuple):
    columns: list[str]
    rows: Iterator[tuple[Any, ...]]


def run(duck: Duck, query: str, parameters: Sequence[Any] = ()) -> QueryResult:
    with _checked(duck, query):
        duck.execute(query, list(parameters))
    columns: list[str] = []
    for name, *_ in duck.description:
        while name in columns:  # As a key, a name that is used twice would hide a column.
            name += "_"
        columns.append(name)
    return QueryResult(columns, chain.from_iterable(iter(lambda: duck.fetchmany(PAGE), [])))


def write_parquet(duck: Duck, query: str, path: Path) -> None:
    with _checked(duck, query):
        # The query becomes a subquery, where a final semicolon is an error.
        raw = query.encode()
        ends = [start for start, _ in duckdb.tokenize(query) if raw[start : start + 1] == b";"]
        duck.sql(raw[: min(ends, default=None)].decode()).write_parquet(str(path), compression="zstd")


def write_json(result: QueryResult, stream: TextIO) -> None:
    separator = "["
    for row in result.rows:
        stream.write(f"{separator}\n  {json.dumps(dict(zip(result.columns, simple(row), strict=True)))}")
        separator = ","
    stream.write("[]\n" if separator == "[" else "\n]\n")


def write_csv(result: QueryResult, stream: TextIO) -> None:
    writer = csv.writer(stream)
    writer.writerow(map(_cell, result.columns))
    writer.writerows(map(_cell, simple(row)) for row in result.rows)


def simple(value: Any) -> Any:
    """The value as JSON can hold it."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float | Decimal):
        return float(value) if isfinite(value) else None
    if isinstance(value, list | tuple):
        return list(map(simple, value))
    if isinstance(value, dict):
        return {str(key): simple(item) for key, item in value.items()}
    if isinstance(value, datetime):
        value = value.replace(tzinfo=value.tzinfo or UTC)
    if isinstance(value, timedelta):
        return value.total_seconds()
    return value.isoformat() if isinstance(value, date | time) else str(value)


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value  # A spreadsheet would run it.
    return json.dumps(value, ensure_ascii=False) if isinstance(value, bool | list | dict) else value


@contextmanager
def _checked(duck: Duck, query: str) -> Iterator[None]:
    if len(query) > MAX_QUERY:
        raise MemobsError(f"the query is longer than the limit of {MAX_QUERY:,} characters")
    try:
        query.encode()
    except UnicodeEncodeError as error:
        raise MemobsError(f"character {error.start + 1} of the query is not valid UTF-8") from None
    kinds = [statement.type.name for statement in duck.extract_statements(query)]
    if kinds not in (["SELECT"], ["EXPLAIN"], ["MULTI"]):  # The last is a PIVOT.
        raise MemobsError("give one query that reads, such as SELECT count(*) FROM traces")
    duck.execute(
        "SET python_enable_replacements = false"
    )  # Otherwise DuckDB would read a table called `query` from this function's variable.
    try:
        yield
    except duckdb.CatalogException as error:
        if missing := re.search(r"Table with name (.+) does not exist", str(error)):
            raise MemobsError(f"{missing[1]} is not a view; the views are {', '.join(VIEWS)}") from None
        raise
