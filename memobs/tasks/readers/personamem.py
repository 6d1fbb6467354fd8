"""PersonaMem: multiple-choice questions in a table, with their histories in a file beside it."""

from __future__ import annotations

import ast
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from pydantic import Field, RootModel, field_validator

from memobs.core.errors import MemobsError
from memobs.files import jsonl
from memobs.files.rows import Row
from memobs.tasks.readers import source
from memobs.tasks.readers.source import InputModel, validated
from memobs.tasks.scenarios import Message, Question, Scenario, Suite


class _Question(InputModel):
    question_id: str
    question_type: str
    user_question_or_message: str
    correct_answer: str = Field(pattern=r"^\(?[a-zA-Z]\)?$")
    all_options: list[str] = Field(min_length=2, max_length=26)
    shared_context_id: str
    end_index_in_shared_context: int = Field(ge=0)

    @field_validator("all_options", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        """Some rows have JSON here, and others a Python literal."""
        for read in (jsonl.loads, ast.literal_eval) if isinstance(value, str) else ():
            try:
                return read(value)
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
        return value


class _Message(InputModel):
    role: str
    content: str


def read(rows: list[Row], path: Path) -> Suite:
    contexts = _contexts(path)
    asked: defaultdict[tuple[str, int], list[Question]] = defaultdict(list)
    repairs = Counter[str]()
    for place, fields in rows:
        row = validated(_Question, fields, place)
        bare = (re.sub(r"^\([a-z]\)\s*", "", option) for option in row.all_options)
        choices = tuple(f"({chr(ord('a') + n)}) {option}" for n, option in enumerate(bare))
        letter = row.correct_answer.strip("()").lower()
        if ord(letter) - ord("a") >= len(choices):
            raise MemobsError(f"{place}: the answer is {letter}, and there are {len(choices)} options")
        if row.shared_context_id not in contexts:
            repairs["questions whose history is missing, skipped"] += 1
            continue
        question = Question(
            row.question_id, row.user_question_or_message, row.question_type.replace("_", "-")
        )
        cut = row.shared_context_id, row.end_index_in_shared_context
        asked[cut].append(question._replace(answers=(letter,), choices=choices))
    scenarios = [Scenario(f"{id}:{end}", contexts[id][:end], its) for (id, end), its in asked.items()]
    return Suite(path.stem, scenarios, repairs)


def _contexts(questions: Path) -> dict[str, list[Message]]:
    path = questions.with_name(f"shared_contexts_{questions.stem.rpartition('_')[2]}.jsonl")
    if not path.is_file():
        raise MemobsError(f"{questions} holds PersonaMem's questions; put its {path.name} beside it")
    return {
        id: [Message(message.content, str(n), speaker=message.role) for n, message in enumerate(messages)]
        for place, fields in source.rows(path)
        for id, messages in validated(RootModel[dict[str, list[_Message]]], fields, place).root.items()
    }
