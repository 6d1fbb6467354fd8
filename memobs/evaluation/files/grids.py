"""What CSV and spreadsheets share: finding the header, and how a cell holds a list."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from memobs.errors import MemobsError
from memobs.evaluation.files.rows import FIELDS, LIST_FIELDS, Row, field_name, meant

HEADER_WITHIN = 50

_ID_FIELDS = ("id", "owner", "expected", "forbidden")
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")


class GridRow(NamedTuple):
    number: int
    cells: Sequence[Any]


class UnreadableCell(NamedTuple):
    """A cell with no usable value. It is an error only in a column that memobs reads."""

    problem: str


def header_score(line: GridRow) -> tuple[int, int]:
    """Count a row's known column names, then all its names. Both are 0 unless one of them is query."""
    names = {field_name(cell[:100]) for cell in line.cells if isinstance(cell, str)} - {""}
    return (len(names & {*FIELDS}), len(names)) if "query" in names else (0, 0)


def find_header(lines: Iterable[GridRow]) -> GridRow | None:
    # The best row is taken, not the first, since a title above the header may be the one word "Query".
    best = max(islice(lines, HEADER_WITHIN), key=lambda line: header_score(line)[0], default=None)
    return best if best is not None and header_score(best)[0] else None


def no_header(path: Path, lines: Iterable[GridRow]) -> MemobsError:
    for number, cells in islice(lines, HEADER_WITHIN):
        for cell in cells:
            if isinstance(cell, str) and meant(field_name(cell)) == "query":
                return MemobsError(
                    f"{path}:{number}: there is no query column; rename {cell.strip()!r} to query"
                )
    return MemobsError(f"{path}: none of the first {HEADER_WITHIN} rows is a header with a query column")


def grid_rows(lines: Iterable[GridRow], header: GridRow, path: Path) -> Iterator[Row]:
    names = [field_name(cell or "") for cell in header.cells]
    if twice := [name for name in FIELDS if names.count(name) > 1]:
        raise MemobsError(f"{path}:{header.number}: there are two {twice[0]} columns")
    for line in lines:
        place = f"{path}:{line.number}"
        repeats_header = header_score(line)[0] == header_score(header)[0] > 1
        if line.number <= header.number or repeats_header or all(map(_blank, line.cells)):
            continue
        if not all(map(_blank, line.cells[len(names) :])):
            raise MemobsError(
                f"{place}: the row has more cells than the header's {len(names)}; "
                "name the column, or put quotes round text that holds the separator"
            )
        cells = zip_longest(names, line.cells[: len(names)])
        yield Row(place, {name: _value(name, cell, place) for name, cell in cells if name})


def join_cell(values: Sequence[str]) -> str:
    cell = "|".join(re.sub(r"\\(?=[\\|]|$)|\|", r"\\\g<0>", value) for value in values)
    return cell if _split_cell(cell) == list(values) else repr(list(values))


def _split_cell(cell: str) -> list[Any]:
    # pandas saves a column of lists as Python literals.
    if re.fullmatch(r"\[\s*(?:['\"\d].*)?\]", cell, re.DOTALL):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return list(ast.literal_eval(cell))
    return [re.sub(r"\\([\\|])", r"\1", part) for part in re.findall(r"(?:\\[\\|]|[^|])+", cell)]


def _value(name: str, cell: Any, place: str) -> Any:
    if name in FIELDS and isinstance(cell, UnreadableCell):
        raise MemobsError(f"{place}: {name} {cell.problem}")
    if not isinstance(cell, str):
        return cell
    if name in _ID_FIELDS and _ROUNDED.fullmatch(cell.strip()):
        raise MemobsError(f"{place}: {name} is {cell}, an id that a spreadsheet has rounded; type it as text")
    return _split_cell(cell.strip()) if name in LIST_FIELDS else cell


def _blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())
