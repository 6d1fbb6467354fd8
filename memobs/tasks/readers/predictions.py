"""Answers made elsewhere: a row for each question, with its gold answer and the prediction."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from pydantic import AliasChoices, Field, model_validator

from memobs.errors import MemobsError
from memobs.golden.cases import field_name, short_hash
from memobs.golden.runs import UNCATEGORISED
from memobs.tasks.readers import source
from memobs.tasks.readers.own import Expectations
from memobs.tasks.readers.source import Several, Text
from memobs.tasks.scenarios import Question, Scenario, Suite


class _Row(Expectations):
    question: Text = ""
    answer: Several[Text] = Field([])
    prediction: Text | None = Field(validation_alias=AliasChoices("prediction", "predicted_answer"))
    category: Text | None = None
    id: Text | None = Field(None, validation_alias=AliasChoices("id", "qa_id", "question_id"))

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, value: dict[str, Any]) -> dict[str, Any]:
        return {
            field_name(key): _plain(item)
            for key, item in value.items()
            if item is not None or key == "prediction"
        }


def read_predictions(path: Path, encoding: str | None = None) -> tuple[Suite, dict[str, str]]:
    """The questions in the file's order, and the prediction for each id."""
    questions, predictions = [], dict[str, str]()
    repeats: dict[str, int] = {}
    for place, fields in source.rows(path, encoding):
        row = source.shaped(_Row, fields, place)
        refuse = row.category == "5"
        if not (row.answer or row.expects or refuse):
            raise MemobsError(f'{place}: the row has no answer; if it expects a refusal, add "refuse": true')
        id = row.id or short_hash(row.question, row.answer)
        repeats[id] = repeats.get(id, 0) + 1
        while id in predictions:
            id = f"{id} #{repeats[id]}"
            repeats.setdefault(id, 1)
        question = Question(
            id=id,
            text=row.question,
            category=row.category or UNCATEGORISED,
            answers=tuple(row.answer),
            refuse=refuse,
            locomo_category=row.category,
        )
        questions.append(row.added_to(question))
        predictions[id] = row.prediction or ""
    if not questions:
        raise MemobsError(f"{path} has no rows")
    return Suite(path.stem, [Scenario(path.stem, (), questions)]), predictions


def _plain(value: Any) -> Any:
    """pandas writes the category 1 as 1.0, once any row has none."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
