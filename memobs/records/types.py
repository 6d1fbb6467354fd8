"""Records: events that have been redacted, counted and hashed. None holds raw text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from memobs.core.events import HostSpan
from memobs.core.owners import is_private, may_be_same
from memobs.core.tags import Tags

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
    span: HostSpan | None
    fingerprint: str | None
    """Set when the caller chose the id, and so the event may be offered again."""
    misdated: str | None = None
    """``future`` if the event's time was corrected, or ``past`` if it is too old to be believed."""
    remote: bool = False
    tags: Tags = ()


class Text(NamedTuple):
    content: str | None
    """Redacted and cut to size. None if no text is kept, or if the store has it already."""
    tokens: int
    digest: int
    """A keyed hash of the raw text."""
    gist: int
    """A keyed hash of its words alone, which near copies share."""
    secret: bool

    @property
    def id(self) -> str:
        return text_id(self.digest)


def text_id(digest: int) -> str:
    return f"{TEXT_ID}{digest % 2**64:016x}"


class Memory(NamedTuple):
    id: str
    owner: str | None = None
    scope: str | None = None
    kind: str | None = None
    text: Text | None = None
    written_at: int | None = None
    """When the store says that it was last written."""
    created_at: int | None = None
    context: int | None = None
    """A keyed hash. Only writes and listings give it."""


class TraceHit:
    """One memory as one asker retrieves it."""

    __slots__ = ("asked_for", "asker", "cross_owner", "digest", "key", "memory", "system", "tokens")

    def __init__(self, memory: Memory, system: str, asker: str | None, asked_for: bool | None = None) -> None:
        """*asked_for* says whether its owner is among the others that the search named, if it named any."""
        self.memory, self.asked_for = memory, asked_for
        id, owner, scope, _, text, _, _, _ = memory
        self.system, self.asker, self.key = system, asker, (system, owner or asker or "", id)
        self.digest = text and text.digest
        self.tokens = text and text.tokens
        self.cross_owner = bool(
            owner != asker
            and owner
            and not asked_for
            and (not may_be_same(owner, asker) if asker else asked_for is not None)
            and is_private(scope)
        )


class TimedCall(NamedTuple):
    """One search or assemble step of a trace, with what its span needs."""

    at: int
    latency: float | None
    span: HostSpan | None
    remote: bool
    system: str
    status: str
    error_type: str | None
    found: int


class TraceRecord(NamedTuple):
    """`hits`, `scores`, `hit_tokens` and `reached` run side by side, in order of rank."""

    stamp: Stamp
    query: str | None
    hits: list[TraceHit]
    scores: Sequence[float | None]
    hit_tokens: Sequence[int | None]
    reached: Sequence[bool]
    status: str
    latency: float | None
    error_type: str | None
    error: str | None
    assumed: bool
    tokens: int | None
    counter: str
    searches: Sequence[TimedCall]
    assembly: TimedCall | None
    script: str | None = None
    """That of the query, which is known even if no text is kept."""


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
    message: str | None = None


class WriteRecord(NamedTuple):
    stamp: Stamp
    decisions: list[DecisionRecord]
    latency: float | None
    request: str
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0


class Sighting(NamedTuple):
    """The little that it takes to tell whether a listed memory has changed."""

    owner: str
    id: str
    digest: int | None
    scope: str | None
    kind: str | None
    written_at: int | None
    created_at: int | None
    context: int | None


Unchanged: TypeAlias = tuple[int, int | None, int | None, int | None, str | None, str | None]
"""An entry that was listed as it is stored: its number, version, digest, gist, scope and kind."""


class InventoryRecord(NamedTuple):
    stamp: Stamp
    entries: list[Memory]
    """Those that are new or changed."""
    complete: bool
    size: int | None
    """How many were listed in all. None in a piece of a long listing, when more is to follow."""
    unchanged: Sequence[Unchanged] = ()
    names_owners: bool = False
    """Whether over a quarter of its entries name their owners, so that one with none has lost its own."""

    def split(self, count: int) -> tuple[InventoryRecord, InventoryRecord]:
        """The first *count* entries, and the rest, to be stored in that order."""
        first = InventoryRecord(
            self.stamp._replace(fingerprint=None, misdated=None),
            self.entries[:count],
            False,
            None,
            (),
            self.names_owners,
        )
        return first, self._replace(entries=self.entries[count:])


class OutcomeRecord(NamedTuple):
    stamp: Stamp
    success: bool | None
    answer: str | None


Record: TypeAlias = TraceRecord | WriteRecord | InventoryRecord | OutcomeRecord
