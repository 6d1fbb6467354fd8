"""The records in a file, and checking their shape."""

from __future__ import annotations

import json
from collections.abc import Iterator
from datetime import datetime
from math import isnan
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StringConstraints,
    ValidationError,
    field_validator,
)

from memobs.config_file import describe
from memobs.errors import MemobsError
from memobs.evaluation.files import disk, documents
from memobs.evaluation.files.rows import MAX_TEXT, Row
from memobs.text.jsonl import read_json_lines

MAX_BYTES = 2**30
"""Of a JSON file, which is read whole. LongMemEval's S file is about a quarter of it."""

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [] if value is None else [value]


def plain(value: Any) -> Any:
    """In a column with gaps, pandas writes 1 as 1.0 and a gap as NaN."""
    if not isinstance(value, float):
        return value
    return None if isnan(value) else int(value) if value.is_integer() else value


Several = Annotated[list[T], BeforeValidator(_as_list)]
"""A list, or a single value."""
Text = Annotated[str, StringConstraints(max_length=MAX_TEXT)]
Filled = Annotated[Text, StringConstraints(min_length=1)]


class Shape(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True, allow_inf_nan=False)

    _plain = field_validator("*", mode="before")(plain)


def shaped(model: type[M], value: Any, place: str) -> M:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        where = error.errors()[0]["loc"]
        # A YAML mapping knows its own line.
        for step in where[:-1]:
            try:
                value = value[step]
            except (LookupError, TypeError):
                break
            place = getattr(value, "place", place)
        raise MemobsError(f"{place}: {describe(error)}") from None


def parse_date(text: str | None, pattern: str) -> datetime | None:
    try:
        return datetime.strptime(text or "", pattern)  # noqa: DTZ007 (benchmarks name no time zone)
    except ValueError:
        return None


def leaves(value: Any) -> Iterator[tuple[str | None, Any]]:
    """Each plain value in a structure of any shape, in order, with the nearest key above it."""
    waiting: list[tuple[str | None, Any]] = [(None, value)]
    while waiting:
        key, item = waiting.pop()
        if isinstance(item, dict):
            waiting += reversed(item.items())
        elif isinstance(item, list):
            waiting += [(key, part) for part in reversed(item)]
        else:
            yield key, item


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def rows(path: Path, encoding: str | None = None) -> list[Row]:
    """The objects of a YAML, JSON, JSON Lines or Parquet file, each with its place."""
    if path.suffix.lower() == ".gz":
        return list(_json_lines(path))
    if is_yaml(path):
        return _yaml(path, encoding)
    if path.suffix.lower() == ".parquet":
        records = _parquet(path)
    elif documents.is_json_lines(text := _text(path, encoding)):
        return list(documents.json_rows(text, path))
    else:
        records = _as_list(_parsed(text, path))
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise MemobsError(f"{path}: item {number} is not an object with named fields")
    return [Row(f"{path}: item {n}", one) for n, one in enumerate(records, 1)]


def read_json(path: Path) -> Any:
    return _parsed(_text(path, None), path)


def _yaml(path: Path, encoding: str | None) -> list[Row]:
    found = documents.yaml_documents(disk.read_text(path, encoding), path)
    items = [item for document in found for item in _as_list(document)]
    if not all(isinstance(item, dict) for item in items):
        raise MemobsError(f'{path} must be a list of scenarios, each beginning like "- id: NAME"')
    return [Row(item.place, item) for item in items]


def _text(path: Path, encoding: str | None) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise MemobsError(f"{path} is larger than the limit of 1 GiB; split its list into several files")
        raw = path.read_bytes() if path.is_file() else disk.read_bytes(path)
    except OSError as error:
        raise MemobsError(f"{path}: {error.strerror}") from None
    return disk.decode(raw, path, encoding).content


def _parsed(text: str, path: Path) -> Any:
    # The careful reader would take minutes over the largest benchmarks.
    if len(text) <= disk.MAX_BYTES:
        return documents.parse_json(text, path)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise MemobsError(f"{path}: not valid JSON: {error}") from None


def _json_lines(path: Path) -> Iterator[Row]:
    try:
        with path.open("rb") as stream:
            for line in read_json_lines(stream, str(path)):
                if line.problem:
                    raise MemobsError(f"{path}:{line.number}: {line.problem}")
                yield Row(f"{path}:{line.number}", line.value)
    except OSError as error:
        raise MemobsError(f"{path}: {error.strerror}") from None


def _parquet(path: Path) -> list[dict[str, Any]]:
    import duckdb

    try:
        with duckdb.connect() as engine:
            # Absolute, so that DuckDB cannot take the name for a URL.
            table = engine.read_parquet(str(path.absolute()))
            return [dict(zip(table.columns, row, strict=True)) for row in table.fetchall()]
    except duckdb.Error as error:
        raise MemobsError(f"{path} cannot be read as Parquet: {str(error).splitlines()[0]}") from None
