"""Replaying Memora's recorded operations into versions of facts, for scoring retrieval with no LLM."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, TypeAlias

from memobs.tasks.readers.source import InputModel, parse_date
from memobs.tasks.scenarios import Message

RETRACTION = "No longer true: "

_Key: TypeAlias = tuple[str, ...]


class MemoraTurn(InputModel):
    speaker: str
    message: str


class Session(InputModel):
    session_id: int
    session_type: str
    operation: str | None = None
    operation_details: dict[str, Any] | None = None
    date: str
    conversation: list[MemoraTurn]

    @property
    def day(self) -> datetime | None:
        return parse_date(self.date, "%Y-%m-%d")


@dataclass
class FactVersion:
    id: str
    value: str
    text: str
    added: int
    retired: int | None = None


class _Fact(NamedTuple):
    value: str
    text: str


class Facts:
    def __init__(self, sessions: Iterable[Session], repairs: Counter[str]) -> None:
        self.versions: list[FactVersion] = []
        self.statements: list[Message] = []
        """Each version as it is stated, and again after `RETRACTION` when it stops being true."""
        self._live: dict[_Key, FactVersion] = {}
        self._touched: defaultdict[int, list[_Key]] = defaultdict(list)
        for session in sessions:
            if session.session_type != "no_memory":
                try:
                    self._apply(session, session.operation_details or {})
                except (KeyError, TypeError, AttributeError):
                    repairs["operations of an unknown shape, left out of the proxy"] += 1

    def live_from(self, sessions: set[int]) -> list[FactVersion]:
        keys = {key for session in sessions for key in self._touched.get(session, ())}
        return [version for key, version in self._live.items() if key in keys]

    def of_document(self, question_id: str) -> list[FactVersion]:
        """The live facts of the document whose name ends *question_id*, if there is one."""
        return [
            v for key, v in self._live.items() if key[0] == "document" and question_id.endswith(f"_{key[1]}")
        ]

    def retired_in(self, session: int, value: str | None) -> list[FactVersion]:
        return [version for version in self.versions if (version.retired, version.value) == (session, value)]

    def _apply(self, session: Session, details: Mapping[str, Any]) -> None:
        if "content_data" in details:
            # An operation on a document holds the whole new document, not the change.
            new = _elements(details["item"], details["content_data"])
            old = [key for key in self._live if key[:2] == ("document", details["item"]) and key not in new]
            new = {key: fact for key, fact in new.items() if key not in self._live}
        else:
            key, fact = _fact(session, details)
            old = [(*key[:-1], details["old_item"]) if details.get("old_item") else key, key]
            new = {} if session.operation == "delete" else {key: fact}
        for key in old:
            if version := self._live.pop(key, None):
                version.retired = session.session_id
                self.statements.append(
                    Message(RETRACTION + version.text, f"{version.id} retired", session.day)
                )
        for key, fact in new.items():
            self._live[key] = version = FactVersion(
                f"fact {len(self.versions) + 1}", *fact, session.session_id
            )
            self._touched[session.session_id].append(key)
            self.versions.append(version)
            self.statements.append(Message(fact.text, version.id, session.day))


def _fact(session: Session, details: Mapping[str, Any]) -> tuple[_Key, _Fact]:
    item, topic = details["item"], _spaced(details.get("subcategory") or details["category"])
    if session.session_type == "preference":
        return ("preference", topic, item), _Fact(
            item, f"The user {details['preference']}s {item} ({topic})."
        )
    if session.session_type == "goal":
        return ("goal", topic), _Fact(str(item), f"The user's goal for {topic} is {item}.")
    name = item.get("description") or item.get("event_name")
    text = f"{topic.capitalize()}: " + ", ".join(f"{_spaced(k)} {_spaced(v)}" for k, v in item.items())
    key = (topic, name, item["created_at"]) if name else (topic, str(session.session_id))
    return key, _Fact(name or "", text)


def _elements(name: str, content: Mapping[str, Any]) -> dict[_Key, _Fact]:
    title = next((content[field] for field in content if field.endswith(("title", "purpose"))), name)
    return {
        ("document", name, field, str(element)): _Fact(str(element), f"{title} | {_spaced(field)}: {element}")
        for field, value in content.items()
        for element in (value if isinstance(value, list) else [value])
    }


def _spaced(name: object) -> str:
    return str(name).replace("_", " ")
