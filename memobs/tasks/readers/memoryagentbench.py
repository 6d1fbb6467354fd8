"""MemoryAgentBench's Conflict_Resolution split: numbered facts, of which a later one overrides an earlier."""

from __future__ import annotations

import re
from collections import Counter
from typing import Self

from pydantic import model_validator

from memobs.files.rows import Row
from memobs.tasks.readers.source import InputModel, OneOrMany, validated
from memobs.tasks.scenarios import Message, Question, Scenario, Suite

_SOURCE = re.compile(r"factconsolidation_(sh|mh)_")
_FACT = re.compile(r"^(\d+)\. .+", re.MULTILINE)


class _Metadata(InputModel):
    source: str


class _Item(InputModel):
    context: str
    questions: list[str]
    answers: list[OneOrMany[str]]
    metadata: _Metadata

    @model_validator(mode="after")
    def _is_parallel(self) -> Self:
        if len(self.questions) != len(self.answers):
            raise ValueError("questions and answers differ in length")
        return self


def read(rows: list[Row], name: str) -> Suite:
    scenarios, repairs = [], Counter[str]()
    for place, fields in rows:
        item = validated(_Item, fields, place)
        id = item.metadata.source
        if not (kind := _SOURCE.match(id)):
            repairs["rows of a split other than Conflict_Resolution, skipped"] += 1
            continue
        # The number stays in the text: it is the only sign of which fact is newer.
        history = [Message(fact[0].strip(), fact[1]) for fact in _FACT.finditer(item.context)]
        category = "single-hop" if kind[1] == "sh" else "multi-hop"
        questions = [
            Question(f"{id}:{n}", text, category, answers=tuple(answers))
            for n, (text, answers) in enumerate(zip(item.questions, item.answers, strict=True))
        ]
        scenarios.append(Scenario(id, history, questions))
    return Suite(name, scenarios, repairs)
