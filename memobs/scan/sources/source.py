"""What reading a store gives."""

from __future__ import annotations

from dataclasses import dataclass, field

from memobs.core.events import Hit


@dataclass
class Source:
    kind: str
    """What it turned out to be, to follow "read as", such as "JSON Lines" or "an MCP memory file"."""
    entries: list[Hit] = field(default_factory=list)
    """In the source's own order. Each has a text, and an id that no other entry of its owner has."""
    in_order: bool = False
    """Whether only its place tells an entry from its copies, so that the first counts as the oldest."""
    shows_reach: bool = False
    """Whether its layout says which entries the agent can get, so that `unreachable` is complete."""
    unreachable: dict[str, str] = field(default_factory=dict)
    """For the id of each entry that the agent cannot get, the reason."""
    skipped: list[str] = field(default_factory=list)
    """Each line or file that could not be read, as "place: cause"."""
    notes: list[str] = field(default_factory=list)
    """Sentences about anything else that the reader should know, such as a column that was ignored."""
