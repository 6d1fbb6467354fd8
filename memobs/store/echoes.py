"""Noticing a write that stores again what was just injected, which is how a feedback loop grows."""

from __future__ import annotations

from collections.abc import Iterable

from memobs.clock import MINUTE
from memobs.text.words import gist, words

_WINDOW = 10 * MINUTE
_MAX_OWNERS = 2_000
_MAX_TEXTS = 20
_MAX_LENGTH = 1_000
_MIN_WORDS = 3


class Echoes:
    """Each owner's latest injection in this process. It needs raw text, so it is never stored."""

    def __init__(self) -> None:
        self._latest: dict[tuple[str, str | None], tuple[int, str, list[str]]] = {}

    def injected(
        self, system: str, owner: str | None, at: int, query: str | None, texts: Iterable[str]
    ) -> None:
        self._latest.pop((system, owner), None)
        kept = [text for text in texts if len(text) <= _MAX_LENGTH][:_MAX_TEXTS]
        self._latest[system, owner] = (at, (query or "")[: 4 * _MAX_LENGTH], kept)
        if len(self._latest) > _MAX_OWNERS:
            del self._latest[next(iter(self._latest))]

    def repeats(self, system: str, owner: str | None, at: int, text: str) -> bool:
        """Whether *text* holds an injected memory that the user had not just said again themselves."""
        when, query, texts = self._latest.get((system, owner), (0, "", []))
        if not texts or not 0 <= at - when <= _WINDOW:
            return False
        written, said = f" {gist(text[:100_000])} ", set(words(query))
        for memory in map(gist, texts):
            parts = memory.split()
            unsaid = 2 * sum(part in said for part in parts) < len(parts)
            if unsaid and len(parts) >= _MIN_WORDS and f" {memory} " in written:
                return True
        return False
