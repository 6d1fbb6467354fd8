"""BEAM: a folder for each chat, with its probing questions and their rubrics."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path
from typing import Any

from pydantic import Field, RootModel

from memobs.tasks.readers.source import InputModel, OneOrMany, leaves, parse_date, read_json, validated
from memobs.tasks.scenarios import Criterion, Message, Question, Scenario, Suite

# BEAM's own runner reads the truncated chat if there is one. The misspelling is BEAM's.
_CHATS = ("chat_trunecated.json", "chat.json")
_LONGEST_ANSWER = 15
_MARKER = re.compile("->->.*")


class _Message(InputModel):
    role: str
    id: str
    content: str
    time_anchor: str | None = None


class _Batch(InputModel):
    time_anchor: str | None = None
    turns: list[list[_Message]]


class _Probe(InputModel):
    question: str
    answer: str | None = None
    rubric: OneOrMany[str] = Field([])
    source_chat_ids: Any = None


def read(files: list[Path]) -> Suite:
    scenarios, repairs = [], Counter[str]()
    for file in files:
        folder = file.resolve().parent.parent
        id = f"{folder.parent.name}-{folder.name}"
        history = _history(folder, repairs)
        known = {message.id for message in history}
        abilities = validated(RootModel[dict[str, list[_Probe]]], read_json(file), str(file)).root
        asked = [
            _question(f"{id}:{ability}:{n}", ability, probe, known, repairs)
            for ability, probes in abilities.items()
            for n, probe in enumerate(probes)
        ]
        scenarios.append(Scenario(id, history, list(filter(None, asked))))
    return Suite(folder.name, scenarios, repairs)


def _history(folder: Path, repairs: Counter[str]) -> list[Message]:
    path = next((folder / name for name in _CHATS if (folder / name).exists()), folder / _CHATS[-1])
    repairs["chats read from their truncated copy"] += path.name == _CHATS[0]
    history, date = [], None
    for batch in validated(RootModel[list[_Batch]], _batches(read_json(path)), str(path)).root:
        for message in (message for turn in batch.turns for message in turn):
            date = parse_date(message.time_anchor or batch.time_anchor, "%B-%d-%Y") or date
            text, markers = _MARKER.subn("", message.content)
            repairs["messages with a generator's marker, cleaned"] += markers > 0
            history.append(Message(text.strip(), message.id, date, message.role))
    return history


def _batches(chat: Any) -> Any:
    """The longest chats have one more level: ``[{"plan-1": [batch, ...]}, ...]``."""
    plans = isinstance(chat, list) and all(
        isinstance(item, dict) and all(key.startswith("plan") and isinstance(item[key], list) for key in item)
        for item in chat
    )
    return [batch for item in chat for plan in item.values() for batch in plan] if plans else chat


def _question(
    id: str, ability: str, probe: _Probe, known: set[str], repairs: Counter[str]
) -> Question | None:
    question = Question(id, probe.question, ability.replace("_", "-"))
    if ability == "abstention":
        return question._replace(refuse=True)
    if not (probe.rubric or probe.answer):
        repairs["questions with neither a rubric nor an answer, skipped"] += 1
        return None
    sources = [(key, str(value)) for key, value in leaves(probe.source_chat_ids) if value is not None]
    updated = any(key == "updated_info" for key, _ in sources)
    named = dict.fromkeys(id for key, id in sources if not (updated and key == "original_info"))
    evidence = tuple(filter(known.__contains__, named))
    outdated = tuple(dict.fromkeys(id for _, id in sources if id in known and id not in named))
    repairs["evidence ids that name no message, dropped"] += len(named) - len(evidence)
    repairs["questions with no evidence, left out of the golden set"] += not evidence
    criteria = tuple(map(Criterion, probe.rubric))
    # BEAM judges by the rubric. Most of its answers are long, and some disagree with the rubric.
    is_long = len((probe.answer or "").split()) > _LONGEST_ANSWER
    by_rubric = any(criterion.stated or is_long for criterion in criteria)
    answers = (probe.answer,) if probe.answer and not by_rubric else ()
    return question._replace(answers=answers, criteria=criteria, evidence=evidence, outdated=outdated)
