"""A small memory system whose deduplication can be switched off. It does not import memobs."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

_PREFERENCE = re.compile(r"[Mm]y (?P<topic>[a-z ]+?) is (?:now )?(?P<value>[^.]+)\.")
_EPISODE = re.compile(r"I (?P<deed>(?:visited|finished|bought|met) [^.]+)\.")
_FORGET = re.compile(r"forget my (?P<topic>[a-z ]+)\.")
_STOP_WORDS = frozenset({"a", "about", "and", "did", "i", "is", "my", "s", "the", "user", "what", "when"})


@dataclass
class Note:
    id: str
    text: str
    kind: str
    topic: str | None


class Notebook:
    """Keeps "My X is Y" as a preference and "I visited Z" as an episode, and searches by shared words."""

    def __init__(self) -> None:
        self.deduplicates = True
        self._notes: defaultdict[str, list[Note]] = defaultdict(list)
        self._words: dict[str, frozenset[str]] = {}
        self._last_id = 0

    def remember(self, message: str, owner: str) -> list[dict[str, Any]]:
        if found := _FORGET.search(message):
            return self._forget(owner, found["topic"])
        if found := _PREFERENCE.search(message):
            text = f"The user's {found['topic']} is {found['value']}."
            return [self._keep(owner, text, "preference", found["topic"])]
        if found := _EPISODE.search(message):
            return [self._keep(owner, f"The user {found['deed']}.", "episode", None)]
        return [{"op": "NOOP", "cause": "empty", "text": message, "reason": "The message states no fact."}]

    def search(self, query: str, owner: str, k: int = 4) -> list[dict[str, Any]]:
        asked, scored = _words(query), []
        for note in self._notes[owner]:
            if shared := len(asked & self._words[note.id]):
                scored.append((shared / math.sqrt(len(asked) * len(self._words[note.id])), note))
        scored.sort(key=lambda pair: -pair[0])
        return [_shown(note, owner) | {"score": round(score, 3)} for score, note in scored[:k]]

    def delete(self, id: str, owner: str) -> None:
        self._notes[owner] = [note for note in self._notes[owner] if note.id != id]

    def everything(self) -> list[dict[str, Any]]:
        return [_shown(note, owner) for owner, notes in self._notes.items() for note in notes]

    def _keep(self, owner: str, text: str, kind: str, topic: str | None) -> dict[str, Any]:
        notes, decision = self._notes[owner], {"text": text, "scope": "user", "kind": kind}
        same = next((note for note in notes if note.text == text), None)
        if same and self.deduplicates:
            return decision | {"op": "NOOP", "id": same.id, "cause": "duplicate", "reason": "Already known."}
        older = next((note for note in notes if topic and note.topic == topic), None)
        if older and not same:
            before, older.text, self._words[older.id] = older.text, text, _words(text)
            return decision | {
                "op": "UPDATE",
                "id": older.id,
                "before": before,
                "reason": "The value changed.",
            }
        self._last_id += 1
        note = Note(f"m{self._last_id}", text, kind, topic)
        notes.append(note)
        self._words[note.id] = _words(text)
        return decision | {"op": "ADD", "id": note.id, "reason": "No similar memory was found."}

    def _forget(self, owner: str, topic: str) -> list[dict[str, Any]]:
        gone = [note for note in self._notes[owner] if note.topic == topic]
        self._notes[owner] = [note for note in self._notes[owner] if note.topic != topic]
        asked = {"op": "DELETE", "cause": "requested", "reason": "The user asked to forget it."}
        deletes = [asked | {"id": note.id, "before": note.text} for note in gone]
        return deletes or [{"op": "NOOP", "cause": "missing", "reason": "There was nothing to forget."}]


def _shown(note: Note, owner: str) -> dict[str, Any]:
    return {"id": note.id, "text": note.text, "owner": owner, "scope": "user", "kind": note.kind}


def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text.lower())) - _STOP_WORDS
