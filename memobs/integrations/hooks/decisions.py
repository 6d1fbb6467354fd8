"""The decisions and failures that several integrations report."""

from __future__ import annotations

from typing import Any

from memobs.core.events import Decision, Failure, Hit

UNKNOWN = Decision(None, status="unknown")
EMPTY = Decision("NOOP", cause="empty")
SHARED = "(shared)"
"""The owner given to entries that have none. Otherwise each would be credited to whoever searched."""


class ReturnedError(Exception):
    """Raised while reading a result in which the system reports a failure, such as an HTTP 500."""

    @property
    def failure(self) -> Failure:
        return Failure(type(self).__name__, str(self))


def decision_on(hit: Hit, op: str | None, **fields: Any) -> Decision:
    """A decision on the entry *hit*. For a DELETE, its text goes in ``before``. *fields* override any."""
    text: dict[str, Any] = {"before": hit.text} if op == "DELETE" else {"text": hit.text}
    decision = Decision(op, hit.id, owner=hit.owner, scope=hit.scope, kind=hit.kind, context=hit.context)
    return decision._replace(**text | fields)


def lost(decision: Decision, why: str | Failure) -> Decision:
    """Mark *decision* as one that the system made but that never reached the store."""
    error = Failure("LostWrite", why) if isinstance(why, str) else why
    return decision._replace(status="error", cause="lost", error=error)


def unparsable(why: str) -> Decision:
    """A write whose LLM gave a reply that could not be read."""
    return Decision(None, status="error", cause="unparsable", error=Failure("UnparsableReply", why))


def unknown_id(op: str, text: str | None = None) -> Decision:
    """An operation that the LLM asked for on an id that it had not been shown."""
    error = Failure("UnknownMemory", "the LLM named a memory that it had not been shown")
    return Decision(op, text=text, status="error", cause="missing", error=error)
