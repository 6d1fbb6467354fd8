"""LongMemEval, in which each question has a history of its own."""

from __future__ import annotations

import re
from collections import Counter
from typing import Self

from pydantic import model_validator

from memobs.files.rows import Row
from memobs.tasks.readers.source import InputModel, parse_date, validated
from memobs.tasks.scenarios import Criterion, Message, Question, Scenario, Suite

_DATE = "%Y/%m/%d (%a) %H:%M"
_ALSO = re.compile(r"(.+?)\. (.+?)(?: \([^()]*\))? is also acceptable\.?")


class _Turn(InputModel):
    role: str
    content: str
    has_answer: bool | None = None


class _Item(InputModel):
    question_id: str
    question_type: str
    question: str
    answer: str
    question_date: str
    haystack_session_ids: list[str]
    haystack_dates: list[str]
    haystack_sessions: list[list[_Turn]]

    @model_validator(mode="after")
    def _is_parallel(self) -> Self:
        if not len(self.haystack_session_ids) == len(self.haystack_dates) == len(self.haystack_sessions):
            raise ValueError("the three haystack lists differ in length")
        return self


def read(rows: list[Row], name: str) -> Suite:
    repairs = Counter[str]()
    items = (validated(_Item, fields, place) for place, fields in rows)
    return Suite(name, [_scenario(item, repairs) for item in items], repairs)


def _scenario(item: _Item, repairs: Counter[str]) -> Scenario:
    history, evidence = _history(item, repairs)
    date = parse_date(item.question_date, _DATE)
    question = Question(item.question_id, item.question, item.question_type, date, evidence=tuple(evidence))
    later = any(date and message.date and message.date > date for message in history)
    repairs["histories with a session later than the question, kept"] += later
    if item.question_id.endswith("_abs"):
        question = question._replace(category="abstention", refuse=True, evidence=())
    elif item.question_type == "single-session-preference":
        question = question._replace(criteria=(Criterion(f"The reply suits this user. {item.answer}"),))
    else:
        two = _ALSO.fullmatch(item.answer) if len(item.answer) < 500 else None
        repairs["answers that allow a second value, split in two"] += bool(two)
        question = question._replace(answers=two.groups() if two else (item.answer,))
    repairs["questions with no evidence, left out of the golden set"] += not question.evidence
    return Scenario(item.question_id, history, [question])


def _history(item: _Item, repairs: Counter[str]) -> tuple[list[Message], list[str]]:
    dates = [parse_date(text, _DATE) for text in item.haystack_dates]
    repairs["sessions with no readable date, left undated"] += dates.count(None)
    order = list(range(len(dates)))
    if None not in dates:
        order.sort(key=lambda at: str(dates[at]))
        repairs["histories out of order, sorted by date"] += order != sorted(order)
    history, evidence, seen = [], [], Counter[str]()
    for at in order:
        session = item.haystack_session_ids[at]
        seen[session] += 1
        if seen[session] > 1:
            repairs["repeated session ids, made distinct"] += 1
            session = f"{session}#{seen[session]}"
        for number, turn in enumerate(item.haystack_sessions[at], 1):
            history.append(Message(turn.content, f"{session}:{number}", dates[at], turn.role))
            if turn.has_answer:
                evidence.append(history[-1].id)
    return history, evidence
