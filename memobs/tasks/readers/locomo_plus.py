"""LoCoMo-Plus: a cue is set into a LoCoMo conversation, and a later remark should call it to mind."""

from __future__ import annotations

import re
from collections import Counter
from datetime import timedelta
from pathlib import Path

from memobs.files.rows import Row
from memobs.tasks.judges.numbers import in_digits
from memobs.tasks.readers import locomo, source
from memobs.tasks.readers.source import InputModel, NonEmptyText, validated
from memobs.tasks.scenarios import Criterion, Message, Question, Scenario, Suite

_DAYS = {"week": 7, "month": 30, "year": 365}
_GAP = re.compile(rf"\b(\d{{1,3}}) *({'|'.join(_DAYS)})s?\b")
"""As in the benchmark's own script, any other gap, such as "several months", counts as none."""
_SPEAKER = re.compile(r"(?m)^\s*([AB]):")


class _Sample(InputModel):
    relation_type: NonEmptyText
    cue_dialogue: NonEmptyText
    trigger_query: NonEmptyText
    time_gap: str = ""


def read(rows: list[Row], path: Path) -> Suite:
    beside, repairs, scenarios = path.with_name("locomo10.json"), Counter[str](), []
    samples = source.rows(beside) if beside.is_file() else []
    conversations = locomo.read(samples, "").scenarios
    for number, (place, fields) in enumerate(rows):
        sample = validated(_Sample, fields, place)
        history = conversations[number % len(conversations)].history if conversations else []
        repairs[f"cues with no conversation around them, for lack of {beside.name}"] += not history
        about = samples[number % len(samples)].fields["conversation"] if samples else {}
        names = {letter: str(about.get(f"speaker_{letter.lower()}") or letter) for letter in "AB"}
        last = history[-1].date if history else None
        gap = _GAP.search(in_digits(sample.time_gap.lower()))
        repairs["time gaps that could not be read, taken as none"] += gap is None
        days = int(gap[1]) * _DAYS[gap[2]] if gap else 0
        asked_on = last and last + timedelta(7)
        said_on = asked_on and asked_on - timedelta(days)
        unnamed, *parts = _SPEAKER.split(sample.cue_dialogue)
        parts = ["A", unnamed, *parts] if unnamed else parts
        cue = [
            Message(text.strip(), f"cue {n}", said_on, names[speaker])
            for n, (speaker, text) in enumerate(zip(parts[::2], parts[1::2], strict=True), 1)
        ]
        at = sum(bool(message.date and said_on and message.date <= said_on) for message in history)
        exchange = _named(sample.cue_dialogue, names)
        question = Question(
            *(
                f"plus-{number}",
                _named(sample.trigger_query, names),
                sample.relation_type,
                asked_on,
            ),
            criteria=(Criterion(f"The reply takes account of this earlier exchange: {exchange}"),),
            evidence=tuple(message.id for message in cue),
        )
        scenarios.append(Scenario(question.id, [*history[:at], *cue, *history[at:]], [question]))
    return Suite(path.stem, scenarios, repairs)


def _named(dialogue: str, names: dict[str, str]) -> str:
    """With each speaker's name, so that "I" is someone."""
    return _SPEAKER.sub(lambda match: f"{names[match[1]]}:", dialogue).strip()
