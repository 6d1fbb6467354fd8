"""An entry's context: all that its store says of it beyond its text, such as an agent's or an account's id.

Two entries with one text are copies only if they have the same context. A field that memobs does not know
may be what tells two people apart, so every field counts unless it is known to be bookkeeping.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from datetime import date
from enum import Enum
from functools import lru_cache
from numbers import Number
from typing import Any

from memobs.core.events import Decision, Hit, date_of

_BOOKKEEPING = re.compile(
    r"(date|last)?(created|updated|modified|accessed)(at|on)?|accesscount"
    r"|hash|embeddings?|vector|textlemmatized|structuredattributes"
)
"""What a store derives from the text or the clock. The last two are Mem0's.

Below a record's top level these names are the user's own: ``customer.hash`` says whose it is.
"""
_IDS = frozenset(["id", "memoryid", "entryid", "uuid", "oid"])
_LABELS = {"owner": "owner", "userid": "owner", "scope": "scope", "kind": "kind"}
_MAX_DEPTH = 8


def context_of(record: Any, entry: Hit | Decision) -> str | None:
    """The fields of *record*, a mapping or an object, that *entry* does not hold. None if there are none."""
    found = sorted(f"{path}={value!r}" for path, value in _leaves(record, "", entry, _MAX_DEPTH))
    return "\n".join(found) or None


def joined(*contexts: str | None) -> str | None:
    return "\n".join(filter(None, contexts)) or None


def is_generated(key: str) -> bool:
    """Whether a store made up this key. One that a person chose, such as ``home_city``, has a meaning."""
    return re.fullmatch(r"[a-zA-Z]*[-_]?\d+|[0-9a-fA-F-]{16,}|[0-9A-Z]{26}", key) is not None


def _leaves(value: Any, path: str, entry: Hit | Decision, depth: int) -> Iterator[tuple[str, str]]:
    if value is None:
        return
    if isinstance(value, str | Number | Enum | date) or type(value).__name__ == "UUID":  # Slow to import.
        if (text := str(value).strip()) and not _is_held(path, value, entry):
            yield path, text
    elif depth and (inner := _fields_of(value)) is not None:
        for name, each in inner.items():
            if path or "." in str(name) or not _BOOKKEEPING.fullmatch(_plain(str(name))):
                yield from _leaves(each, f"{path}.{name}", entry, depth - 1)
    else:
        yield path, f"unreadable in {entry.id}"  # It may differ, so the entry is a copy of no other.


def _is_held(path: str, value: Any, entry: Hit | Decision) -> bool:
    if isinstance(entry, Hit) and date_of(value) in {entry.created_at, entry.updated_at} - {None}:
        return True
    name, text = _plain(path.rpartition(".")[2]), str(value).strip()
    if name in _IDS or (name == "key" and is_generated(text)):
        return text == entry.id
    return text == ((getattr(entry, _LABELS[name]) if name in _LABELS else entry.text) or "").strip()


def _fields_of(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, list | tuple):
        return dict(zip(getattr(value, "_fields", range(len(value))), value, strict=True))
    if is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in fields(value)}
    if hasattr(value, "__dict__"):
        return {name: each for name, each in vars(value).items() if not name.startswith("_")}
    return None


@lru_cache(4_096)
def _plain(name: str) -> str:
    """Make ``User ID`` and ``userId`` the same name."""
    return re.sub(r"[\W_]+", "", name.lower())
