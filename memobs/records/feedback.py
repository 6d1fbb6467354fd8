"""Noticing a write that stores again what was just injected, which is how a feedback loop grows."""

from __future__ import annotations

from collections import OrderedDict

from memobs.clock import MINUTE
from memobs.events import Hit
from memobs.records.types import Stamp
from memobs.text.words import gist, words

WINDOW = 10 * MINUTE
_MAX_OWNERS = 1_000
_MAX_TOKENS = 8_000
_MAX_QUERY = 4_000
_MIN_WORDS, _MIN_REWORDED = 3, 8


class FeedbackDetector:
    """Each owner's latest injection in this process. It needs raw text, so it is never stored."""

    def __init__(self) -> None:
        self._latest: OrderedDict[tuple[str, str | None], tuple[int, str, list[Hit]]] = OrderedDict()

    def injected(self, stamp: Stamp, query: str | None, hits: list[Hit], tokens: int) -> None:
        key = (stamp.system, stamp.owner)
        self._latest[key] = (stamp.at, (query or "")[:_MAX_QUERY], hits if tokens <= _MAX_TOKENS else [])
        self._latest.move_to_end(key)
        if len(self._latest) > _MAX_OWNERS:
            self._latest.popitem(last=False)

    def repeats(self, system: str, owner: str | None, at: int, text: str) -> bool:
        """Whether *text* holds an injected memory that the user had not just said again themselves."""
        when, query, hits = self._latest.get((system, owner), (0, "", []))
        if not hits or not 0 <= at - when <= WINDOW:
            return False
        written, said = f" {gist(text[:100_000])} ", set(words(query))
        its_words = set(written.split())
        for memory in (gist(hit.text or "") for hit in hits):
            parts = memory.split()
            unsaid = 2 * sum(part in said for part in parts) < len(parts)
            if (
                unsaid
                and len(parts) >= _MIN_WORDS
                and (f" {memory} " in written or _rewords(its_words, parts))
            ):
                return True
        return False


def _rewords(written: set[str], memory: list[str]) -> bool:
    """Whether a text has four in five of a long memory's words, and adds no number, as a new event would."""
    kept = written.intersection(memory)
    numbers = any(word[0].isdigit() for word in written - kept)
    return len(kept) >= max(_MIN_REWORDED, 0.8 * len(set(memory)), len(written) / 2) and not numbers
