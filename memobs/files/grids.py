"""What CSV and spreadsheets share: finding the header, and how a cell holds a list."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from memobs.core.errors import MemobsError
from memobs.files.columns import AS_THEY_ARE, Columns
from memobs.files.rows import FIELDS, LIST_FIELDS, Row, field_name, meant

HEADER_WITHIN = 50

_ID_FIELDS = ("id", "owner", "expected", "forbidden")
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")


class GridRow(NamedTuple):
    number: int
    cells: Sequence[Any]


HeaderScore: TypeAlias = Callable[[GridRow], tuple[int, int]]
"""Counts a row's known column names, then all its names. Both are 0 if the row cannot be the header."""


class UnreadableCell(NamedTuple):
    """A cell with no usable value. It is an error only in a column that memobs reads."""

    problem: str


def header_score(line: GridRow, columns: Columns = AS_THEY_ARE) -> tuple[int, int]:
    """Count a row's known column names, then all its names. Both are 0 unless one of them is query."""
    names = {*columns.of_cases(cell[:100] for cell in line.cells if isinstance(cell, str))} - {""}
    return (len(names & {*FIELDS}), len(names)) if "query" in names else (0, 0)


def find_header(lines: Iterable[GridRow], score: HeaderScore = header_score) -> GridRow | None:
    # The best row is taken, not the first, since a title above the header may be the one word "Query".
    best = max(islice(lines, HEADER_WITHIN), key=lambda line: score(line)[0], default=None)
    return best if best is not None and score(best)[0] else None


def no_header(path: Path, lines: Iterable[GridRow]) -> MemobsError:
    for number, cells in islice(lines, HEADER_WITHIN):
        for cell in cells:
            if isinstance(cell, str) and meant(field_name(cell)) == "query":
                return MemobsError(
                    f"{path}:{number}: there is no query column; rename {cell.strip()!r} to query, "
                    "or use --column"
                )
    return MemobsError(
        f"{path}: none of the first {HEADER_WITHIN} rows is a header with a query column; "
        "name it with --column query=NAME"
    )


def grid_rows(lines: Iterable[GridRow], header: GridRow, path: Path, columns: Columns) -> Iterator[Row]:
    names = columns.of_cases(cell or "" for cell in header.cells)
    if twice := [name for name in FIELDS if names.count(name) > 1]:
        raise MemobsError(f"{path}:{header.number}: there are two {twice[0]} columns")
    for line in lines:
        place = f"{path}:{line.number}"
        repeats_header = header_score(line, columns)[0] == header_score(header, columns)[0] > 1
        if line.number <= header.number or repeats_header or is_filler(line):
            continue
        if problem := too_wide(line, header):
            raise MemobsError(f"{place}: {problem}")
        cells = zip_longest(names, line.cells[: len(names)])
        yield Row(place, {name: _value(name, cell, place) for name, cell in cells if name})


def is_filler(line: GridRow) -> bool:
    """Whether it is blank, or the fence round a table that was pasted from Markdown."""
    return all(_blank(cell) or re.fullmatch(r"```\w*", str(cell)) for cell in line.cells)


def too_wide(line: GridRow, header: GridRow) -> str | None:
    """The problem to report if *line* has a value beyond the last column."""
    if all(map(_blank, line.cells[len(header.cells) :])):
        return None
    return (
        f"the row has more cells than the header's {len(header.cells)}; "
        "name the column, or put quotes round text that holds the separator"
    )


def rounded_id(name: str, cell: str) -> str | None:
    """The problem to report if the id in *cell* has lost its last digits, as in 1.23457E+17."""
    if not _ROUNDED.fullmatch(cell.strip()):
        return None
    return f"{name} is {cell}, an id that a spreadsheet has rounded; type it as text"


def join_cell(values: Sequence[str]) -> str:
    cell = "|".join(re.sub(r"\\(?=[\\|]|$)|\|", r"\\\g<0>", value) for value in values)
    return cell if _split_cell(cell) == list(values) else repr(list(values))


def _split_cell(cell: str) -> list[Any]:
    # pandas saves a column of lists as Python literals.
    if re.fullmatch(r"\[\s*(?:['\"\d].*)?\]", cell, re.DOTALL):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return list(ast.literal_eval(cell.replace("\xa0", " ")))
    return [re.sub(r"\\([\\|])", r"\1", part) for part in re.findall(r"(?:\\[\\|]|[^|])+", cell)]


def _value(name: str, cell: Any, place: str) -> Any:
    if name in FIELDS and isinstance(cell, UnreadableCell):
        raise MemobsError(f"{place}: {name} {cell.problem}")
    if not isinstance(cell, str):
        return cell
    if name in _ID_FIELDS and (problem := rounded_id(name, cell)):
        raise MemobsError(f"{place}: {problem}")
    return _split_cell(cell.strip()) if name in LIST_FIELDS else cell


def _blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())
