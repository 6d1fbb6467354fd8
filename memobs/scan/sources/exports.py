"""Parsing an export: JSON, JSON Lines or CSV."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from memobs import files
from memobs.core.errors import MemobsError
from memobs.files import delimited, grids, jsonl
from memobs.files.grids import GridRow
from memobs.scan.sources.entries import MAX_BYTES, MAX_ENTRIES, field_of, plain_name
from memobs.scan.sources.records import RecordReader, no_text
from memobs.scan.sources.source import Source

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_NULLS = ("NULL", "null", "None", "NaN", "nan", "NaT", "N/A", "#N/A", "\\N")
"""What databases and data frames write in a cell that has no value."""
_JSON_COLUMNS = ("metadata", "payload", "namespace", "value")


class Export(RecordReader):
    def __init__(self, path: Path, encoding: str | None, gzipped: bool) -> None:
        super().__init__(path, encoding)
        self._gzipped = gzipped

    def read(self) -> Source:
        lines = (line.strip().strip("\ufeff\x1a") for line in self._lines())
        start = list(islice(filter(None, lines), 20))
        if not start:
            raise MemobsError(f"{self.path} is empty")
        suffix = self.path.suffix.lower()
        if suffix in (".csv", ".tsv") and not self._gzipped and not start[0].startswith(("{", '[{"')):
            self._read_table()
        elif _is_json_lines(start) and (len(start) > 1 or self._gzipped or suffix in (".jsonl", ".ndjson")):
            self._read_lines()
        elif self._gzipped:
            raise MemobsError(f"{self.path} is gzipped, and is not JSON Lines; unpack it first")
        elif start[0].startswith(("{", "[")):
            self._read_document()
        else:
            raise MemobsError(
                f"{self.path} is not JSON or JSON Lines: it begins with {start[0][:40]!r}. "
                "The name of a table must end in .csv or .tsv, and that of Markdown in .md"
            )
        return self.finish()

    def _lines(self) -> Iterator[str]:
        with files.open_bytes(self.path) as stream:
            yield from files.read_lines(stream, self.path)

    def _text(self) -> str:
        return files.read_text(self.path, self.encoding, MAX_BYTES, files.ENCODING_HINT)

    def _read_document(self) -> None:
        from memobs.files.documents import parse_json

        self.source.kind = "JSON"
        self.take("", parse_json(self._text(), self.path))

    def _read_lines(self) -> None:
        self.source.kind = "JSON Lines"
        self.expect(line for line in self._lines() if line.strip())
        lines = self._text().split("\n") if self.encoding and not self._gzipped else self._lines()
        objects = (f'{{"text":{line}}}' if _STRING.fullmatch(line.strip()) else line for line in lines)
        for number, record, problem in jsonl.parse_json_lines(objects, str(self.path)):
            if problem:
                self.skip(f"line {number}", problem)
            else:
                self.take(f"line {number}", record)

    def _read_table(self) -> None:
        text = self._text()
        delimiter, header = delimited.find_layout(text, self.path, _header_score, _no_header)
        self.source.kind = "TSV" if delimiter == "\t" else "CSV"
        headings = [cell.strip() for cell in header.cells]
        names = list(map(plain_name, headings))
        if twice := [one for one in headings if headings.count(one) > 1 and field_of(one)]:
            raise MemobsError(f"{self.path}:{header.number}: there are two {twice[0]} columns")

        def skip(number: int, problem: str) -> None:
            if number > header.number:
                self.skip(f"line {number}", problem)

        if text.count("\n") > MAX_ENTRIES:
            rows = delimited.grid_lines(text, delimiter, self.path, skip=lambda *_: None)
            self.expect(row for row in rows if row.number > header.number and any(row.cells))
        for line in delimited.grid_lines(text, delimiter, self.path, skip=skip):
            cells = [cell.strip() for cell in line.cells]
            repeats_header = len(cells) > 1 and [cell.lstrip("\ufeff") for cell in cells] == headings
            if line.number <= header.number or repeats_header or not any(cells):
                continue
            row = list(zip(headings, names, cells, strict=False))
            rounded = (
                grids.rounded_id(h, cell) for h, name, cell in row if field_of(name) in ("id", "owner")
            )
            if problem := grids.too_wide(line, header) or next(filter(None, rounded), None):
                skip(line.number, problem)
            else:
                self.take(f"line {line.number}", {h: _cell_value(name, cell) for h, name, cell in row if h})


def _is_json_lines(start: list[str]) -> bool:
    """Whether the first line, or half of the first lines, are whole values. Suffixes are often wrong."""
    whole = [(line[0], line[-1]) == ("{", "}") or bool(_STRING.fullmatch(line)) for line in start]
    in_list = start[0].startswith("[") or start[-1].startswith("]")
    return not in_list and (whole[0] or 2 * sum(whole) >= len(whole))


def _header_score(line: GridRow) -> tuple[int, int]:
    names = {plain_name(cell[:100]) for cell in line.cells} - {""}
    return (len([*filter(field_of, names)]), len(names)) if "text" in map(field_of, names) else (0, 0)


def _no_header(path: Path, lines: list[GridRow]) -> MemobsError:
    rows = [[cell for cell in line.cells if cell] for line in lines]
    widest = max(rows, key=len, default=[])
    return no_text(path, widest)


def _cell_value(name: str, cell: str) -> Any:
    if name in _JSON_COLUMNS and cell.startswith(("{", "[")):
        with suppress(ValueError):
            return jsonl.loads(cell)
    return None if cell in _NULLS and field_of(name) != "text" else cell
