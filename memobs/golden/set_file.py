"""Golden sets on disk, in each format that people keep them in."""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from memobs.core.errors import MemobsError
from memobs.files import decoding, disk, jsonl, tables, workbooks
from memobs.files.rows import (
    AS_THEY_ARE,
    FIELDS,
    MAX_CASES,
    Columns,
    Row,
    as_rows,
    field_name,
    meant,
    too_many,
)
from memobs.files.yaml_text import yaml_documents
from memobs.golden import other_tools
from memobs.golden.cases import Case, GoldenSet, read_case

DRAFTS_SUFFIX = ".drafts.jsonl"

_JSON, _YAML, _DELIMITED = (".jsonl", ".ndjson", ".json"), (".yaml", ".yml"), (".csv", ".tsv", ".txt")
_REMARKS = ("note", "notes", "comment", "comments", "generated")
_WORKBOOK = (".xlsx", ".xlsm")
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class SetFile:
    path: Path
    encoding: str | None = None
    sheet: str | None = None
    columns: Columns = AS_THEY_ARE

    def read(self, answers_suffice: bool = False) -> GoldenSet:
        beir = other_tools.beir_rows(self.path, self.encoding)
        golden_set, ignored = self._read_rows(beir or self._rows(decoding.read_bytes(self.path)))
        if not golden_set.cases:
            raise MemobsError(f"{self.path} has no cases")
        judged = any(c.expects or c.forbids or (answers_suffice and c.answer) for c in golden_set.cases)
        if ignored and not judged:
            raise MemobsError(
                f"{self.path}: no case expects anything, and {', '.join(map(repr, ignored)):.200} is "
                "ignored; name the column that holds what should come back, as in "
                f"--column expected_text={ignored[0]:.60}"
            )
        return golden_set

    def read_to_extend(self) -> GoldenSet:
        """Read a set that is about to be added to. It may be missing or empty, but not a workbook."""
        return self._parse(self._raw_to_extend())

    def append(self, case: Case) -> None:
        """Add *case* at the end, keeping the file's comments, other columns, encoding and line ends."""
        raw = self._raw_to_extend()
        case = read_case(case.fields(), f"the new case for {self.path}")
        wanted = GoldenSet.of("", [*self._parse(raw).cases, case]).cases
        # Excel reads a CSV file as UTF-8 only if it has a byte order mark.
        new_encoding = "utf-8-sig" if self._suffix in _DELIMITED else "utf-8"
        try:
            text = self._with_case(self._decode(raw), case)
            longer = decoding.encode_like(raw, text, self.encoding if raw else new_encoding)
            intact = self._parse(longer).cases == wanted
        except UnicodeEncodeError as error:
            lacking = f"{self.encoding or error.encoding} has no {error.object[error.start]!r}"
            raise MemobsError(f"cannot add to {self.path}: {lacking}; save the file as UTF-8") from None
        except MemobsError:
            intact = False
        if not intact:
            line = json.dumps(case.fields(), ensure_ascii=False)
            raise MemobsError(f"{self.path} is laid out in a way that memobs cannot add to; add this: {line}")
        disk.write(self.path, longer)

    @property
    def _suffix(self) -> str:
        return self.path.suffix.lower()

    def _decode(self, raw: bytes) -> str:
        return decoding.decode(raw, self.path, self.encoding)

    def _raw_to_extend(self) -> bytes:
        raw = decoding.read_bytes(self.path) if self.path.exists() else b""
        if self._suffix in _WORKBOOK or raw.startswith(_ZIP):
            raise MemobsError(
                f"adding to {self.path} could lose its charts and formulas; save it as CSV first"
            )
        return raw

    def _parse(self, raw: bytes) -> GoldenSet:
        return self._read_rows(self._rows(raw))[0]

    def _read_rows(self, found: Iterable[Row]) -> tuple[GoldenSet, list[str]]:
        """Give the set, and the names of the columns that hold something and were not read."""
        cases, warnings, filled = [], {}, dict[str, bool]()
        rows = list(islice(found, MAX_CASES + 1))
        if len(rows) > MAX_CASES:
            raise too_many(rows[-1].place)
        for row in rows:
            place, fields = other_tools.as_case(row, self._columns_of_rows)
            cases.append(read_case(fields, place))
            for name, value in zip(map(field_name, fields), fields.values(), strict=True):
                filled[name] = filled.get(name) or bool(value)
                if name not in FIELDS and name not in warnings and (field := meant(name)):
                    warnings[name] = f"{place}: {name!r} is ignored; did you mean {field}?"
            if joined := [
                id for id in cases[-1].expected + cases[-1].forbidden if re.search("[,;] ?\\S", id)
            ]:
                advice = "a list is written a|b in a table, and as a list elsewhere"
                warnings.setdefault("|", f"{place}: {joined[0]!r:.60} is read as one id; {advice}.")
        if rows:
            self.columns.require(filled, self.path)
        ignored = [
            name for name, any_value in filled.items() if any_value and name not in (*FIELDS, *_REMARKS)
        ]
        return GoldenSet.of(self.path.stem, cases, list(warnings.values())), ignored

    @property
    def _columns_of_rows(self) -> Columns:
        """A table's columns are renamed as its header is read."""
        return self.columns if self._suffix in (*_JSON, *_YAML) else AS_THEY_ARE

    def _rows(self, raw: bytes) -> Iterator[Row]:
        path = self.path
        if path.name.endswith(DRAFTS_SUFFIX):
            raise MemobsError(
                f"{path} holds drafts, not cases; `memobs golden label SET` turns them into cases"
            )
        if raw.startswith(_OLD_EXCEL):
            raise MemobsError(f"{path} is an old or password-protected workbook; save it as xlsx or CSV")
        if raw.startswith(_ZIP) or self._suffix in _WORKBOOK:
            return workbooks.workbook_rows(raw, path, self.sheet, self.columns)
        if self._suffix in _JSON:
            return self._cases(jsonl.values_in(self._decode(raw), path))
        if self._suffix in _YAML:
            return self._cases((str(path), each) for each in yaml_documents(self._decode(raw), path))
        if self._suffix in _DELIMITED:
            return tables.csv_cases(self._decode(raw), path, self.columns)
        raise MemobsError(f"{path}: the name must end in .jsonl, .json, .yaml, .csv, .tsv or .xlsx")

    def _cases(self, documents: Iterable[tuple[str, Any]]) -> Iterator[Row]:
        for place, document in documents:
            cases = other_tools.cases_in(document)
            yield from as_rows(document if cases is None else cases, place, f"{self.path}: case")

    def _with_case(self, text: str, case: Case) -> str:
        if self._suffix in _DELIMITED:
            return tables.with_row(text, case.fields(), self.path)
        fields = {name: list(v) if isinstance(v, tuple) else v for name, v in case.fields().items()}
        text = text.removesuffix("\n") + "\n" if text.strip() else ""
        if self._suffix in _YAML:
            first_item = re.search(r"^( *)-\s", text, re.MULTILINE)
            item = yaml.safe_dump([fields], allow_unicode=True, sort_keys=False, width=10**6)
            return text + textwrap.indent(item, first_item[1] if first_item else "")
        documents = [value for _, value in jsonl.values_in(text, self.path)]
        if not documents and self._suffix == ".json":
            documents = [[]]
        if len(documents) != 1 or (cases := other_tools.cases_in(documents[0])) is None:
            return text + json.dumps(fields, ensure_ascii=False) + "\n"
        cases.append(fields)
        return json.dumps(documents[0], ensure_ascii=False, indent=2) + "\n"
