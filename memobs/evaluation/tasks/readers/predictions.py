"""Answers made elsewhere: a row for each question, with its gold answer and the prediction."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, Field, model_validator

from memobs.errors import MemobsError
from memobs.evaluation.common.hashing import short_hash
from memobs.evaluation.common.runs import UNCATEGORISED
from memobs.evaluation.files.rows import field_name
from memobs.evaluation.tasks.readers import source
from memobs.evaluation.tasks.readers.own import Expectations
from memobs.evaluation.tasks.readers.source import LimitedText, OneOrMany
from memobs.evaluation.tasks.scenarios import Prediction, Question, Scenario, Suite

_PREDICTION = ("prediction", "predicted_answer")


class _Row(Expectations):
    question: LimitedText = ""
    answer: OneOrMany[LimitedText] = Field([])
    prediction: LimitedText | None = Field(validation_alias=AliasChoices(*_PREDICTION))
    category: LimitedText | None = None
    id: LimitedText | None = Field(None, validation_alias=AliasChoices("id", "qa_id", "question_id"))
    tokens: int | None = Field(None, ge=0, le=10**12)
    latency: float | None = Field(None, ge=0, le=10**9)

    @model_validator(mode="before")
    @classmethod
    def _as_meant(cls, value: dict[str, Any]) -> dict[str, Any]:
        fields = {field_name(key): source.from_pandas(item) for key, item in value.items()}
        return {name: item for name, item in fields.items() if item is not None or name in _PREDICTION}


def read_predictions(path: Path, encoding: str | None = None) -> tuple[Suite, dict[str, Prediction]]:
    """The questions in the file's order, and the prediction for each id."""
    questions, predictions, seen = [], dict[str, Prediction](), Counter[str]()
    for place, fields in source.rows(path, encoding):
        row = source.validated(_Row, fields, place)
        refuse = row.category == "5"
        if not (row.answer or row.expects or refuse):
            raise MemobsError(f'{place}: the row has no answer; if it expects a refusal, add "refuse": true')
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
            locomo_category=row.category,
        )
        questions.append(row.added_to(question))
        predictions[id] = Prediction(row.prediction or "", row.tokens, row.latency)
    if not questions:
        raise MemobsError(f"{path} has no rows")
    return Suite(path.stem, [Scenario(path.stem, (), questions)]), predictions
