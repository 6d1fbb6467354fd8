"""Excel workbooks."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from memobs.core.errors import MemobsError
from memobs.files import tables
from memobs.files.decoding import MAX_BYTES
from memobs.files.rows import Columns, Row
from memobs.files.tables import GridRow, UnreadableCell

MAX_COLUMNS = 256

_MAX_ROWS = 2**20
_MAX_UNPACKED = 4 * MAX_BYTES
_EXCEL_DIGITS = 10**15
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')


def workbook_rows(raw: bytes, path: Path, sheet: str | None, columns: Columns) -> Iterator[Row]:
    try:
        with warnings.catch_warnings(action="ignore"):
            sheets = _read_sheets(raw, path, sheet)
    except MemobsError:
        raise
    except Exception as error:
        # A damaged file can fail anywhere in the zip, XML or openpyxl code.
        raise MemobsError(f"{path} cannot be read as an xlsx workbook: {error}") from None
    known = partial(tables.case_columns, columns=columns)
    headers = {name: tables.find_header(lines, known) for name, lines in sheets.items()}
    with_cases = [name for name, header in headers.items() if known(tables.headings(header))]
    if len(with_cases) > 1:
        raise MemobsError(f"{path} has cases on the sheets {', '.join(with_cases)}; choose one with --sheet")
    if not sheets:
        raise MemobsError(f"{path} has no visible sheet; name one with --sheet")
    name, *_ = with_cases or sheets  # With no cases anywhere, the first sheet's header words the error.
    return tables.sheet_cases(sheets[name], headers[name], path, columns)


def _read_sheets(raw: bytes, path: Path, wanted: str | None) -> dict[str, list[GridRow]]:
    from openpyxl import load_workbook

    archive = ZipFile(io.BytesIO(raw))
    if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED:
        raise MemobsError(f"{path} unpacks to more than the limit of {_MAX_UNPACKED >> 20} MiB")
    values, typed = (load_workbook(io.BytesIO(raw), read_only=True, data_only=only) for only in (True, False))
    if wanted is not None and wanted not in values.sheetnames:
        raise MemobsError(f"{path} has no sheet {wanted!r}; it has {', '.join(values.sheetnames)}")
    names = [wanted] if wanted else [one.title for one in values.worksheets if one.sheet_state == "visible"]
    return {name: _lines(archive, values[name], typed[name]) for name in names}


def _lines(archive: ZipFile, values: Any, typed: Any) -> list[GridRow]:
    from openpyxl.utils import range_boundaries

    # The size that a sheet claims is often wrong.
    values.reset_dimensions()
    typed.reset_dimensions()
    rows = {
        number: [_value(*pair) for pair in zip(cells[:MAX_COLUMNS], formulas, strict=False)]
        for number, (cells, formulas) in enumerate(islice(zip(values, typed, strict=True), _MAX_ROWS), 1)
        if cells
    }
    # A cell merged downwards, often an owner or a category, gives its value to each row that it spans.
    # The merges are read from the XML, since openpyxl lists them only after building every cell in them.
    last = max(rows, default=0)
    for span in _MERGED.findall(archive.read(values._worksheet_path)):
        column, top, _, bottom = (edge or 0 for edge in range_boundaries(span.decode()))
        if column <= len(rows.get(top, ())):
            for cells in filter(None, map(rows.get, range(top + 1, min(bottom, last) + 1))):
                if any(cell is not None for cell in cells):
                    cells += [None] * (column - len(cells))
                    cells[column - 1] = rows[top][column - 1]
    return [GridRow(number, cells) for number, cells in rows.items()]


def _value(cell: Any, typed: Any) -> Any:
    value = cell.value
    if cell.data_type == "e":
        return UnreadableCell(f"is the error {value}")
    if value is None and typed.data_type == "f" and cell.data_type != "str":
        return UnreadableCell("is a formula with no saved result; open the workbook and save it again")
    if isinstance(value, int | float) and not isinstance(value, bool):
        if abs(value) >= _EXCEL_DIGITS:
            return UnreadableCell("is a number too long for a spreadsheet to keep whole; type it as text")
        if value == int(value) and re.fullmatch("0+", cell.number_format):
            return str(int(value)).zfill(len(cell.number_format))
    return value
