"""Where a fact stopped on its way from a write to the prompt, and what to look at next."""

from __future__ import annotations

from enum import StrEnum


class Stage(StrEnum):
    NEVER_WRITTEN = "never_written"
    DELETED = "deleted"
    NOT_RETRIEVED = "not_retrieved"
    NOT_INJECTED = "not_injected"
    INJECTED = "injected"
    UNKNOWN = "unknown"

    @property
    def advice(self) -> str:
        return _ADVICE[self]


_ADVICE = {
    Stage.NEVER_WRITTEN: "Look at the write path: extraction, and what it turns down.",
    Stage.DELETED: "Look at why it was removed, and at the rules for updating and evicting.",
    Stage.NOT_RETRIEVED: "Look at retrieval: the query, the filters, k and the ranking.",
    Stage.NOT_INJECTED: "Look at the assemble step: its token budget, threshold and order.",
    Stage.INJECTED: "Memory did its part. Look at the prompt, the model, and memories that contradict it.",
    Stage.UNKNOWN: "Look in the memory system itself.",
}
