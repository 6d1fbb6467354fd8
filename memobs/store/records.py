"""Events made ready to store: redacted, counted and hashed. Exporters read these too."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

TEXT_ID = "text:"
"""How the id of a memory that has none of its own begins."""


class Stamp(NamedTuple):
    """What every record has. Records sort by it: by time, then id."""

    at: int
    event_id: str
    system: str
    owner: str | None
    turn: str | None
    conversation: str | None
    span: Any
    fingerprint: str | None
    """Set when the caller chose the id, and so the event may be offered again."""


class Text(NamedTuple):
    content: str | None
    tokens: int
    digest: int
    gist: int
    secret: bool

    @property
    def id(self) -> str:
        return f"{TEXT_ID}{self.digest % 2**64:016x}"


class Memory(NamedTuple):
    id: str
    owner: str | None = None
    scope: str | None = None
    kind: str | None = None
    text: Text | None = None


class TraceHit(NamedTuple):
    memory: Memory
    system: str
    asker: str | None
    score: float | None
    tokens: int | None
    injected: bool


class TraceRecord(NamedTuple):
    stamp: Stamp
    query: str | None
    hits: list[TraceHit]
    status: str
    latency: float | None
    error_type: str | None
    error: str | None
    assumed: bool
    tokens: int | None
    counter: str
    source: Any
    """The `Recall` or `Assembly`. Its text is raw: read only times, counts and statuses from it."""


class DecisionRecord(NamedTuple):
    event_id: str
    op: str | None
    status: str
    cause: str | None
    reason: str | None
    evidence: str
    error_type: str | None
    error: str | None
    memory: Memory | None
    text: Text | None
    before: Text | None
    replaces: tuple[str, ...]
    owner: str | None
    scope: str | None
    kind: str | None
    echo: bool


class WriteRecord(NamedTuple):
    stamp: Stamp
    decisions: list[DecisionRecord]
    latency: float | None
    request: str


class InventoryRecord(NamedTuple):
    stamp: Stamp
    entries: list[Memory]
    complete: bool


class OutcomeRecord(NamedTuple):
    stamp: Stamp
    success: bool | None
    answer: str | None


Record: TypeAlias = TraceRecord | WriteRecord | InventoryRecord | OutcomeRecord
