"""LoCoMo, and LoCoMo-Refined, which lists several right answers."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

from pydantic import Field, RootModel

from memobs.files.rows import Row
from memobs.tasks.readers.source import InputModel, OneOrMany, parse_date, validated
from memobs.tasks.scenarios import Message, Question, Scenario, Suite

CATEGORIES = {"1": "multi-hop", "2": "temporal", "3": "open-domain", "4": "single-hop", "5": "adversarial"}

_TURN_ID = re.compile(r"D:?(\d{1,9}):(\d{1,9})")


class _Turn(InputModel):
    speaker: str
    dia_id: str
    text: str
    blip_caption: str | None = None


class _Question(InputModel):
    question: str
    category: str
    answer: OneOrMany[str] = Field([])
    evidence: OneOrMany[str] = Field([])


class _Sample(InputModel):
    sample_id: str
    conversation: dict[str, Any]
    qa: list[_Question]


def read(rows: list[Row], name: str) -> Suite:
    scenarios, repairs = [], Counter[str]()
    for place, fields in rows:
        sample = validated(_Sample, fields, place)
        history = _history(sample.conversation, place, repairs)
        turns = {message.id for message in history}
        asked = (_question(f"{sample.sample_id}:{n}", qa, turns, repairs) for n, qa in enumerate(sample.qa))
        scenarios.append(Scenario(sample.sample_id, history, list(filter(None, asked))))
    return Suite(name, scenarios, repairs)


def _history(conversation: dict[str, Any], place: str, repairs: Counter[str]) -> list[Message]:
    sessions = [key for key in conversation if re.fullmatch(r"session_\d{1,9}", key)]
    dated = {key.removesuffix("_date_time") for key in conversation if key.endswith("_date_time")}
    repairs["dates of sessions that do not exist, ignored"] += len(dated - {*sessions})
    history = []
    for key in sorted(sessions, key=lambda key: int(key.removeprefix("session_"))):
        date = parse_date(str(conversation.get(f"{key}_date_time")), "%I:%M %p on %d %B, %Y")
        repairs["sessions with no readable date, left undated"] += date is None
        for turn in validated(RootModel[list[_Turn]], conversation[key], f"{place}: {key}").root:
            photo = f" [shares {turn.blip_caption}]" if turn.blip_caption else ""
            history.append(Message(turn.text + photo, turn.dia_id, date, turn.speaker))
    return history


def _question(id: str, qa: _Question, turns: set[str], repairs: Counter[str]) -> Question | None:
    # An adversarial question's "adversarial_answer" is the tempting wrong answer, so it is not read.
    refuse = qa.category == "5" and not qa.answer
    if not (refuse or qa.answer):
        repairs["questions with no answer, skipped"] += 1
        return None
    answered_trap = qa.category == "5" and not refuse
    repairs["adversarial questions that have an answer, held to that answer"] += answered_trap
    named = [f"D{int(a)}:{int(b)}" for text in qa.evidence for a, b in _TURN_ID.findall(text)]
    evidence = tuple(dict.fromkeys(turn for turn in named if turn in turns))
    repairs["evidence lists with a malformed, repeated or unknown id, fixed"] += [*evidence] != qa.evidence
    repairs["questions with no evidence, left out of the golden set"] += not evidence
    return Question(
        id=id,
        text=qa.question,
        category=CATEGORIES.get(qa.category, qa.category),
        answers=tuple(qa.answer),
        refuse=refuse,
        evidence=evidence,
        locomo_category=None if answered_trap else qa.category,
    )
