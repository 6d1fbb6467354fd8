"""Which of a file's columns holds which field: as the user says, or as another tool saves them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from memobs.core.errors import MemobsError
from memobs.files.rows import field_name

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


@dataclass(frozen=True)
class Columns:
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
