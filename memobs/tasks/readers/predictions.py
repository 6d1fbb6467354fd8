"""Answers made elsewhere: a row for each question, with its gold answer and the prediction."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import Field

from memobs.core.errors import MemobsError
from memobs.files.rows import AS_THEY_ARE, Columns, Row, field_name
from memobs.gates import UNCATEGORISED, short_hash
from memobs.tasks.readers import source
from memobs.tasks.readers.own import Expectations
from memobs.tasks.readers.source import LimitedText, OneOrMany
from memobs.tasks.scenarios import Prediction, Question, Scenario, Suite

FIELDS = ("question", "answer", "prediction", "category", "id", "tokens", "latency")

_NAMES = {
    "prediction": "prediction predicted_answer generated_answer system_answer response hypothesis "
    "actual_output",
    "answer": "answer golden_answer original_answer gold_answer ground_truth reference expected_output",
    "question": "question query user_input input",
    "category": "category question_type",
    "id": "id qa_id question_id",
}
"""What harnesses call each field. The first that a row has is used."""
_JOINED = ("question", "answer", "category")


class _Row(Expectations):
    question: LimitedText = ""
    answer: OneOrMany[LimitedText] = Field([])
    prediction: str | None
    category: LimitedText | None = None
    id: LimitedText | None = None
    tokens: int | None = Field(None, ge=0, le=10**12)
    latency: float | None = Field(None, ge=0, le=10**9)


def read_predictions(
    path: Path, encoding: str | None = None, columns: Columns = AS_THEY_ARE, gold: Path | None = None
) -> tuple[Suite, dict[str, Prediction]]:
    """The questions in the file's order, and the prediction for each id. *gold* is joined by id."""
    questions, predictions, seen = [], dict[str, Prediction](), Counter[str]()
    benchmark = {str(r.get("id")): r for _, r in _rows(gold, encoding, AS_THEY_ARE, False)} if gold else None
    for place, fields in _rows(path, encoding, columns, has_replies=True):
        if "prediction" not in fields:
            names = ", ".join(fields)
            raise MemobsError(f"{place}: the row has no prediction among {names:.200}; name it with --column")
        if benchmark is not None:
            if "id" not in fields or str(fields["id"]) not in benchmark:
                raise MemobsError(f"{place}: {gold} has no question with the id {fields.get('id')!r:.60}")
            fields = {**{name: benchmark[str(fields["id"])].get(name) for name in _JOINED}, **fields}
        row = source.validated(
            _Row, {k: v for k, v in fields.items() if v is not None or k == "prediction"}, place
        )
        # LoCoMo's category 5 has a tempting wrong answer, which some harnesses save as the gold one.
        trap = row.category == "5" and row.answer in ([], [""], [fields.get("adversarial_answer")])
        refuse = trap or bool(gold and row.id and row.id.endswith("_abs"))
        if not (row.answer or row.expects or refuse):
            raise MemobsError(
                f"{place}: the row has no answer; name the benchmark's file with --gold to join it by id, "
                'or add "refuse": true if it expects a refusal'
            )
        id = name = row.id or short_hash(row.question, row.answer)
        while id in predictions:
            seen[name] += 1
            id = f"{name} #{seen[name] + 1}"
        question = Question(
            id=id,
            text=row.question,
            category=row.category or UNCATEGORISED,
            answers=tuple(row.answer),
            refuse=refuse,
            locomo_category=row.category if trap or row.category != "5" else None,
        )
        questions.append(row.added_to(question))
        predictions[id] = Prediction(row.prediction or "", row.tokens, row.latency)
    if not questions:
        raise MemobsError(f"{path} has no rows")
    return Suite(path.stem, [Scenario(path.stem, (), questions)]), predictions


def _rows(path: Path, encoding: str | None, columns: Columns, has_replies: bool) -> Iterator[Row]:
    def known(cells: list[str]) -> set[str]:
        return {*columns.renamed(cells)} & {name for names in _NAMES.values() for name in names.split()}

    rows = (
        source.table(path, encoding, known).rows() if source.is_table(path) else source.rows(path, encoding)
    )
    for place, given in _nested(rows[0]) if len(rows) == 1 else rows:
        fields = dict(zip(columns.renamed(given), map(source.from_pandas, given.values()), strict=True))
        columns.require(fields, place)
        found = {field: [name for name in names.split() if name in fields] for field, names in _NAMES.items()}
        if has_replies and not found["prediction"] and found["answer"][1:] and "answer" in fields:
            found["prediction"] = [found["answer"].pop(0)]  # As in Zep's files.
        fields |= {field: fields[names[0]] for field, names in found.items() if names}
        if source.is_table(path):
            fields = {name: _cell(name, cell) for name, cell in fields.items()}
            if str(next(iter(fields.values()))).lower() in ("total", "sum") and not fields.get("prediction"):
                continue
        yield Row(place, {k: v for k, v in fields.items() if v is not None or k == "prediction"})


def _cell(name: str, cell: str) -> str | None:
    """pandas writes 5.0 for 5 in a column with gaps."""
    cell = cell.strip()
    return (cell.removesuffix(".0") if name in ("category", "id", "tokens") else cell) or None


def _nested(row: Row, depth: int = 2) -> list[Row]:
    """Harnesses keep rows in a list for each user, as in ``{"detailed_results": {"user_0": [...]}}``."""
    if any(
        field_name(key) in _NAMES[field].split() for key in row.fields for field in ("prediction", "answer")
    ):
        return [row]
    found = []
    for key, value in row.fields.items():
        place = f"{row.place}: {key}"
        if isinstance(value, list) and all(isinstance(item, dict) for item in value):
            found += [Row(f"{place}: item {n}", item) for n, item in enumerate(value, 1)]
        elif isinstance(value, dict) and depth:
            found += _nested(Row(place, value), depth - 1) if any(map(_is_rows, value.values())) else []
    return found or [row]


def _is_rows(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)
