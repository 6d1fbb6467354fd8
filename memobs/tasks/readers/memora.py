"""Memora: a folder for each history, with its sessions and its questions."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from memobs.core.errors import MemobsError
from memobs.tasks.readers.memora_facts import Facts, Session
from memobs.tasks.readers.source import InputModel, leaves, parse_date, read_json, rows, validated
from memobs.tasks.scenarios import Criterion, Message, Question, Scenario, Suite

_PERIODS = ("weekly", "monthly", "quarterly")
_SPEAKERS = {"user_agent": "user", "ai_agent": "assistant"}


class _Criterion(InputModel):
    evaluation_question: str
    expected_answer: Literal["yes", "no"]


class _Evaluation(InputModel):
    evaluation_questions: list[_Criterion]


class _Forgotten(InputModel):
    session_id: int
    """The session that retired the fact, not the one that stated it."""
    value: str | None = None


class _Forgetting(InputModel):
    forgotten_items: list[_Forgotten] = Field([])


class _Question(InputModel):
    question_id: str
    question: str
    question_date: str | None = None
    memory_evidence: Any = None
    forgetting_evidence: _Forgetting | None = None
    evaluation: _Evaluation


class _File(InputModel):
    questions: dict[str, list[_Question]]


def read(files: list[Path]) -> Suite:
    scenarios, proxies, repairs = [], [], Counter[str]()
    for file in files:
        folder = file.resolve().parent
        id = f"{folder.parent.name}_{folder.name}" if folder.parent.name in _PERIODS else folder.name
        sessions = _sessions(file.parent)
        facts = Facts(sessions, repairs)
        tasks = validated(_File, read_json(file), str(file)).questions
        pairs = [_question(id, task, one, facts, repairs) for task in tasks for one in tasks[task]]
        scenarios.append(Scenario(id, list(map(_transcript, sessions)), [whole for whole, _ in pairs]))
        proxies.append(Scenario(id, facts.statements, [proxy for _, proxy in pairs]))
    return Suite(folder.name, scenarios, repairs, proxies)


def _sessions(folder: Path) -> list[Session]:
    files = sorted(folder.glob("conversations/session_*.json")) or sorted(folder.glob("sessions.jsonl*"))[:1]
    if not files:
        raise MemobsError(f"{folder} has Memora's questions, but no conversations/session_*.json")
    sessions = [validated(Session, fields, place) for file in files for place, fields in rows(file)]
    return sorted(sessions, key=lambda session: session.session_id)


def _transcript(session: Session) -> Message:
    lines = [f"{_SPEAKERS.get(turn.speaker, turn.speaker)}: {turn.message}" for turn in session.conversation]
    return Message("\n".join(lines), f"session {session.session_id}", session.day)


def _question(
    history: str, task: str, given: _Question, facts: Facts, repairs: Counter[str]
) -> tuple[Question, Question]:
    """Build the question twice: with sessions as its evidence, and with versions of facts as its evidence."""
    cited = {value for key, value in leaves(given.memory_evidence) if key == "session_id"}
    current = facts.of_document(given.question_id) or facts.live_from(cited)
    repairs["questions with no live fact, left out of the golden set"] += not current
    retired = []
    for item in given.forgetting_evidence.forgotten_items if given.forgetting_evidence else ():
        found = facts.retired_in(item.session_id, item.value)
        repairs["forgotten items that no operation retired, left out of the proxy"] += not found
        retired += found
    question = Question(
        id=f"{history}:{given.question_id}",
        text=given.question,
        category=task,
        date=parse_date(given.question_date, "%Y-%m-%d"),
        criteria=tuple(
            Criterion(one.evaluation_question, one.expected_answer == "yes")
            for one in given.evaluation.evaluation_questions
        ),
        evidence=tuple(dict.fromkeys(f"session {version.added}" for version in current)),
    )
    outdated = tuple(dict.fromkeys(version.id for version in retired))
    return question, question._replace(evidence=tuple(version.id for version in current), outdated=outdated)
