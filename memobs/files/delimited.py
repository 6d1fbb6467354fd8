"""CSV and TSV."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from memobs.core.errors import MemobsError
from memobs.files import grids
from memobs.files.columns import Columns
from memobs.files.grids import GridRow, HeaderScore
from memobs.files.rows import FIELDS, LIST_FIELDS, Row, field_name

_TITLE_ROWS = 5
_COLUMN_NAME = re.compile(r"\s*[^\W\d][\w\s.-]{0,50}")
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
# A spreadsheet runs a cell that begins with one of these signs as a formula, unless an apostrophe is first.
_FORMULA = re.compile(r"'*[=+\-@＝＋－＠]")
# Exports write ="007" so that a spreadsheet keeps the value as text.
_KEPT_AS_TEXT = re.compile(r'="([^"]*)"')


def delimited_rows(text: str, path: Path, columns: Columns) -> Iterator[Row]:
    if text.strip():
        delimiter, header = find_layout(text, path, partial(grids.header_score, columns=columns))
        yield from grids.grid_rows(grid_lines(text, delimiter, path), header, path, columns)


def plain_rows(text: str, path: Path) -> Iterator[Row]:
    """The rows of a table with any columns, as text. The header is the first row with the most names."""
    if not text.strip():
        return
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    start = "\n".join(text.split("\n", _TITLE_ROWS)[:_TITLE_ROWS])
    headers = [
        (sum(map(bool, map(_COLUMN_NAME.fullmatch, line.cells))), -line.number, delimiter, line)
        for delimiter in _delimiters(text, path)
        for line in grid_lines(start, delimiter, path, strict=False)
    ]
    *_, delimiter, header = max(headers, key=lambda each: each[:2])
    for line in grid_lines(text, delimiter, path):
        if line.number > header.number and not grids.is_filler(line) and line.cells != header.cells:
            if problem := grids.too_wide(line, header):
                raise MemobsError(f"{path}:{line.number}: {problem}")
            yield Row(f"{path}:{line.number}", dict(zip(header.cells, line.cells, strict=False)))


def with_row(text: str, fields: dict[str, Any], path: Path) -> str:
    """Append a row for *fields* to *text*, and add any column that the header lacks."""
    text = text if text.strip() else _delimiters(text, path)[0].join(FIELDS) + "\n"
    delimiter, header = find_layout(text, path)
    names = [field_name(cell) for cell in header.cells]
    added = [name for name in fields if name not in names]
    lines = text.removesuffix("\n").split("\n")
    lines[header.number - 1 + "".join(header.cells).count("\n")] += "".join(
        delimiter + name for name in added
    )
    cells = {name: grids.join_cell(value) if name in LIST_FIELDS else value for name, value in fields.items()}
    return "\n".join([*lines, _format_row([cells.get(name, "") for name in names + added], delimiter)])


def _format_row(cells: Sequence[str], delimiter: str) -> str:
    row = io.StringIO()
    # Every cell is quoted, or a spreadsheet set to another separator would split one in the middle.
    writer = csv.writer(row, delimiter=delimiter, lineterminator="\n", quoting=csv.QUOTE_ALL)
    writer.writerow([f"'{cell}" if _FORMULA.match(cell) else cell for cell in cells])
    return row.getvalue()


def _unescaped(cell: str) -> str:
    if kept := _KEPT_AS_TEXT.fullmatch(cell):
        return kept[1]
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def _delimiters(text: str, path: Path) -> str:
    if stated := _SEP_LINE.match(text):
        return stated[1].replace('"', ",")
    return "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|"


def find_layout(
    text: str,
    path: Path,
    score: HeaderScore = grids.header_score,
    no_header: Callable[[Path, list[GridRow]], MemobsError] = grids.no_header,
) -> tuple[str, GridRow]:
    """Find the separator and the header, by which separator gives a row with the most known columns.

    `csv.Sniffer` cannot do this: title rows and lists such as ``a|b`` mislead it.
    """
    starts: dict[str, list[GridRow]] = {delimiter: [] for delimiter in _delimiters(text, path)}
    for delimiter, start in starts.items():
        with suppress(MemobsError):
            start.extend(islice(grid_lines(text, delimiter, path, strict=False), grids.HEADER_WITHIN))
    headers = {delimiter: grids.find_header(start, score) for delimiter, start in starts.items()}
    found = [(delimiter, header) for delimiter, header in headers.items() if header]
    if not found:
        raise no_header(path, max(starts.values(), key=lambda start: sum(len(x.cells) for x in start)))
    return max(found, key=lambda layout: score(layout[1]))


def grid_lines(
    text: str, delimiter: str, path: Path, strict: bool = True, skip: Callable[[int, str], None] | None = None
) -> Iterator[GridRow]:
    """Each row, with its line number. One that cannot be parsed is an error, unless *skip* is given.

    *skip* then gets its number and the problem, and reading goes on from the next line.
    """
    stream, number = io.StringIO(text), 1
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=strict)
    while True:
        start, lines_before = stream.tell(), reader.line_num
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            problem = f'{error}; close each quoted cell, and write a quote inside one as ""'
            if skip is None:
                raise MemobsError(f"{path}:{number}: {problem}") from None
            skip(number, problem)
            # An unclosed quote has taken in the lines after it.
            stream.seek(start)
            stream.readline()
            number += 1
        else:
            yield GridRow(number, [_unescaped(cell) for cell in cells])
            number += reader.line_num - lines_before
