"""What an application and the agent agree on, besides the lines of events. ``docs/agent.md`` describes it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

EVENTS_PATH, KEY_PATH, PRESENCE_PATH = "/v1/events", "/v1/key", "/v1/presence"
PATHS = (EVENTS_PATH, KEY_PATH, PRESENCE_PATH)
CONTENT_TYPE = "application/x-ndjson"
BATCH_HEADER = "Memobs-Batch"

MAX_BODY = 32 * 2**20
MAX_UNPACKED = 64 * 2**20
MAX_LINES = 100_000
MAX_ITEMS = 250_000
"""Memories, ids and decisions in one request."""
MAX_VALUES = 2_500_000
"""JSON values in one request, as told by its commas and brackets. It bounds the memory that parsing takes."""

_WORD = re.compile(r"[\w.-]{1,64}", re.ASCII)
_LOST = "lost."


class BatchHeader(NamedTuple):
    """Names a batch. A sender numbers its batches upward, and sends one only once the last has been taken."""

    sender: str
    number: int
    waited: int = 0
    """Milliseconds for which its oldest event has waited."""
    lost: Mapping[str, int] = {}
    """Events that the sender has lost since its last batch, by reason."""
    spans: str = "agent"
    """Who makes the spans: ``agent``, ``sender`` or ``nobody``."""
    database: str | None = None
    """The database whose key its texts were hashed with."""
    sent: int | None = None
    """When it was sent, by the sender's clock, in milliseconds since 1970."""

    def __str__(self) -> str:
        fields = self._asdict() | {f"{_LOST}{reason}": count for reason, count in self.lost.items()}
        return ",".join(f"{k}={value}" for k, value in fields.items() if value is not None and k != "lost")

    @classmethod
    def read(cls, text: str) -> BatchHeader:
        """Raises `ValueError` with the reason. Fields that are not known are ignored."""
        fields = {
            name.strip(): value.strip() for name, _, value in (p.partition("=") for p in text.split(","))
        }
        if not _WORD.fullmatch(fields.get("sender", "")) or "number" not in fields:
            raise ValueError("it needs a sender and a number, as in sender=web-1f3a,number=7")
        lost = {name.removeprefix(_LOST): _count(fields, name) for name in fields if name.startswith(_LOST)}
        numbers = _count(fields, "number"), _count(fields, "waited")
        spans, sent = fields.get("spans", "agent"), _count(fields, "sent") or None
        return cls(fields["sender"], *numbers, lost, spans, fields.get("database"), sent)


def _count(fields: Mapping[str, str], name: str) -> int:
    if not re.fullmatch(r"[0-9]{1,15}", fields.get(name, "0")):
        raise ValueError(f"{name!r:.40} must be a whole number")
    return int(fields.get(name, "0"))


def event_id(sender: str, batch: int, line: int) -> str:
    """Make an id for an event that has none. They rise, so that events of one moment keep their order."""
    return f"{sender}{batch:08x}{line:05x}"
