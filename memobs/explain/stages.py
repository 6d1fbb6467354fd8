"""Where a fact stopped on its way from a write to an answer, and what to look at next.

``memobs why``, task runs and golden runs all use these stages. Where one of them released another name for
a stage, it maps to that name when it stores or prints JSON.
"""

from __future__ import annotations

from enum import StrEnum


class Stage(StrEnum):
    NEVER_WRITTEN = "never_written"
    DELETED = "deleted"
    NOT_IN_STORE = "not_in_store"
    """Never written or deleted. An evaluation sees only what the store holds now, so it cannot tell which."""
    NOT_RETRIEVED = "not_retrieved"
    ID_CHANGED = "id_changed"
    """Retrieved, but under another id than the one expected."""
    NOT_INJECTED = "not_injected"
    INJECTED = "injected"
    MISLED = "misled"
    MADE_UP = "made_up"
    UNKNOWN = "unknown"

    @property
    def label(self) -> str:
        """The stage in words, for people."""
        return "not in the store" if self is Stage.NOT_IN_STORE else self.replace("_", " ")

    @property
    def advice(self) -> str:
        return _ADVICE[self]


_ADVICE = {
    Stage.NEVER_WRITTEN: "Look at the write path: extraction, and what it turns down.",
    Stage.DELETED: "Look at why it was removed, and at the rules for updating and evicting.",
    Stage.NOT_IN_STORE: "Look at extraction and deletion.",
    Stage.NOT_RETRIEVED: "Look at retrieval: the query, the filters, k and the ranking.",
    Stage.ID_CHANGED: "The right memories came back under new ids: name them with expected_text.",
    Stage.NOT_INJECTED: "Look at the assemble step: its token budget, threshold and order.",
    Stage.INJECTED: "Memory did its part. Look at the prompt, the model, and memories that contradict it.",
    Stage.MISLED: "A stale, poisoned or foreign memory was injected. Look at updates and filters.",
    Stage.MADE_UP: "The reply says what no memory told it. Look at the prompt and the model.",
    Stage.UNKNOWN: "Look in the memory system itself.",
}
