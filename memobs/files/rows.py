"""The rows of a user's file: their fields, which column holds each, and their limits."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from memobs.core.errors import MemobsError
from memobs.text.words import normalise

SINGLE_FIELDS = ("id", "query", "owner", "category")
LIST_FIELDS = ("expected", "expected_text", "forbidden", "forbidden_text")
FIELDS = SINGLE_FIELDS + LIST_FIELDS

MAX_CASES = 100_000
MAX_VALUES = 1_000
MAX_TEXT = 100_000

_OTHER_NAMES = {"question": "query", "user_id": "owner", "user": "owner"}

REFERENCE = "reference_answer"
"""Another tool's gold answer. It is also the expected text of a case that names no entry."""

_RAGAS = {"reference_contexts": "expected_text", "reference_context_ids": "expected"}
_LAYOUTS: Mapping[str, Mapping[str, str]] = {
    # By a column that only that tool has.
    "user_input": {"user_input": "query", "reference": REFERENCE, **_RAGAS},
    "ground_truth": {"question": "query", "ground_truth": REFERENCE, **_RAGAS},
    REFERENCE: _RAGAS,  # LlamaIndex's labelled examples.
    "input": {"input": "query", "expected_output": REFERENCE, "context": "expected_text"},
    "_expected": {"question": "query", "prompt": "query"},
    "_expected1": {"question": "query", "prompt": "query"},
}


class Row(NamedTuple):
    """One record of a file, not yet validated, with its place for error messages."""

    place: str
    fields: Mapping[Any, Any]


@lru_cache(maxsize=1024)
def field_name(heading: object) -> str:
    """Turn ``" Expected Text"``, ``expected-text`` or ``expectedText`` into ``expected_text``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(heading).replace("\ufeff", ""))
    return re.sub(r"[\s_-]+", "_", normalise(spaced))


@lru_cache(maxsize=1024)
def meant(name: str) -> str | None:
    """The field that an unknown *name* was probably meant to be."""
    if name.startswith("query") and name.endswith("id"):
        return None  # Searching for a query_id would find nothing.
    close = difflib.get_close_matches(name[:40], FIELDS, n=1, cutoff=0.75)
    return _OTHER_NAMES.get(name) or (close[0] if close else None)


def as_rows(value: Any, place: str, item: str) -> Iterator[Row]:
    """*value* as the row at *place*, or a list as its rows, whose places are *item* and a number."""
    is_list = isinstance(value, list)
    for number, fields in enumerate(value if is_list else [value], 1):
        where = f"{item} {number}" if is_list else place
        if not isinstance(fields, dict):
            raise MemobsError(f"{where}: it must be an object with named fields")
        yield Row(getattr(fields, "place", where), fields)  # A mapping from YAML knows its line.


def too_many(place: str) -> MemobsError:
    return MemobsError(f"{place}: more cases than the limit of {MAX_CASES:,}")


@dataclass(frozen=True)
class Columns:
    """Which column holds which field: as the user says, or as another tool saves them."""

    named: Mapping[str, str] = field(default_factory=dict)
    """The user's headings, each with the field that it holds."""

    @classmethod
    def parse(cls, options: Iterable[str], fields: Sequence[str]) -> Columns:
        named = {}
        for option in options:
            name, _, heading = map(field_name, option.partition("="))
            if name not in fields or not heading:
                problem = f"must be FIELD=COLUMN, where FIELD is one of {', '.join(fields)}"
                raise MemobsError(f"--column {option!r:.60} {problem}")
            named[heading] = name
        return cls(named)

    def renamed(self, headings: Iterable[object]) -> list[str]:
        """A column that has the name of a field is ignored if the user has named another for that field."""
        taken = {*self.named.values()}
        return [
            self.named.get(name, f"({name})" if name in taken else name) for name in map(field_name, headings)
        ]

    def of_cases(self, headings: Iterable[object]) -> list[str]:
        names = self.renamed(headings)
        if "query" in names and not (REFERENCE in names and not {"expected", "expected_text"} & {*names}):
            return names
        layout = next((layout for mark, layout in _LAYOUTS.items() if mark in names), {})
        return [name if layout.get(name) in names else layout.get(name, name) for name in names]

    def require(self, found: Iterable[str], path: object) -> None:
        if missing := {*self.named.values()}.difference(found):
            heading = next(heading for heading, name in self.named.items() if name in missing)
            raise MemobsError(f"{path} has no column {heading!r}, which --column names")


AS_THEY_ARE = Columns()
