"""Telling which script a query is written in. Keyword search often fails for a whole script."""

from __future__ import annotations

import re

_LATIN = "Latin"
_SAMPLE = 200
_LETTERS = {
    name: re.compile(f"[{ranges}]")
    for name, ranges in {
        # Japanese and Korean come first, since they may hold Chinese characters too.
        "Japanese": "\u3041-\u30fa",
        "Korean": "\uac00-\ud7a3",
        "Chinese": "\u3400-\u4dbf\u4e00-\u9fff",
        "Cyrillic": "\u0400-\u04ff",
        "Arabic": "\u0620-\u06d3",
        "Hebrew": "\u05d0-\u05ea",
        "Greek": "\u0386-\u03ce",
        "Devanagari": "\u0900-\u097f",
        "Thai": "\u0e01-\u0e5b",
    }.items()
}
_LATIN_WORD = re.compile("[A-Za-z]+")


def script_of(text: str) -> str | None:
    """Name the script of most of *text*. A word of Latin letters counts as one letter of another script."""
    sample = text[:_SAMPLE]
    if sample.isascii():
        return _LATIN if _LATIN_WORD.search(sample) else None
    latin = len(_LATIN_WORD.findall(sample))
    others = {name: count for name, letter in _LETTERS.items() if (count := len(letter.findall(sample)))}
    if sum(others.values()) > latin:
        most = max(others.values())
        return next(name for name, count in others.items() if 5 * count >= most)
    return _LATIN if latin else None
