"""Working out which memories reached a prompt."""

from __future__ import annotations

import html
import json
from collections.abc import Sequence
from os.path import commonprefix

from memobs.text.words import normalise

MAX_WORK = 500_000_000
"""Memories times characters of prompt, beyond which the search is not attempted."""

_MIN_PART = 32
_MAX_TRIES = 200


def find_injected(prompt: str, texts: Sequence[str], query: str | None) -> list[str | None]:
    """For each of *texts*: itself if the prompt holds it, its start if it was cut short, else None.

    Each stretch of the prompt is credited once, longest text first. So a memory is not injected
    merely because a longer memory, or the user's own question, happens to contain it.
    """
    page = _Page(normalise(prompt))
    candidates = [*texts, query or ""]
    forms = [normalise(text) for text in candidates]
    found: list[str | None] = [None] * len(candidates)
    order = sorted((i for i, form in enumerate(forms) if form), key=lambda i: -len(forms[i]))
    for i in order:
        if page.claim(forms[i]) or any(map(page.claim, _escaped(candidates[i]) - {forms[i]})):
            found[i] = candidates[i]
    for i in order:
        if found[i] is None and i < len(texts) and (length := page.claim_start(forms[i])):
            found[i] = " ".join(candidates[i].split())[:length]
    return found[:-1]


def _escaped(text: str) -> set[str]:
    """The forms that *text* takes inside JSON, a Python literal and XML."""
    forms = {json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1], repr(text)[1:-1]}
    forms |= {html.escape(text), html.escape(text, quote=False)}
    return set(map(normalise, forms - {text}))


class _Page:
    def __init__(self, text: str) -> None:
        self._text = text
        self._claimed = bytearray(len(text))

    def claim(self, needle: str) -> bool:
        start = self._find(needle, whole=True)
        if start >= 0:
            self._claimed[start : start + len(needle)] = b"\1" * len(needle)
        return start >= 0

    def claim_start(self, needle: str) -> int:
        """Claim the longest beginning of *needle*, if that is too long to be chance, and give its length."""
        start = self._find(needle[:_MIN_PART], whole=False) if len(needle) > _MIN_PART else -1
        if start < 0:
            return 0
        length = len(commonprefix([needle, self._text[start : start + len(needle)]]))  # noqa: RUF071
        self._claimed[start : start + length] = b"\1" * length
        return length

    def _find(self, needle: str, whole: bool) -> int:
        start = -1
        for _ in range(_MAX_TRIES):
            start = self._text.find(needle, start + 1)
            if start < 0:
                break
            end = start + len(needle)
            if self._claimed.find(1, start, end) < 0 and not (whole and self._splits_word(start, end)):
                return start
        return -1

    def _splits_word(self, start: int, end: int) -> bool:
        # A backslash before the letter makes it an escape, such as the \n between two memories in JSON.
        escape = self._text[max(start - 2, 0) : max(start - 1, 0)] == "\\"
        edges = [self._text[end - 1 : end + 1], "" if escape else self._text[max(start - 1, 0) : start + 1]]
        return any(len(edge) == 2 and edge.isascii() and edge.isalnum() for edge in edges)
