"""Finding one text in another, as whole words and however it was typed."""

from __future__ import annotations

import re
from functools import lru_cache

from memobs.text.words import UNSPACED, normalise

_LOOSE_SPACE = re.compile(f" (?=[{UNSPACED}])|(?<=[{UNSPACED}]) ")
# What editors and spreadsheets put in by themselves: curly quotes, dashes and invisible marks.
_AS_TYPED = str.maketrans("‘’“”–", "''\"\"-", "\u00ad\u200b\u200e\u200f\ufeff")
# Korean spaces its words but joins particles to them, so a word may end anywhere there too.
_LETTER = re.compile(rf"[^\W_{UNSPACED}\uac00-\ud7af]")


# Large enough for a whole store, which validation goes through once for each case.
@lru_cache(maxsize=2**17)
def canonical(text: str) -> str:
    return _LOOSE_SPACE.sub("", normalise(text.translate(_AS_TYPED)))


def contains(text: str, part: str) -> bool:
    """Whether *part* is in *text* as whole words: "room 12" is not in "room 123"."""
    text, part = canonical(text), canonical(part)
    start = text.find(part) if part else -1
    while start >= 0:
        if not _splits_word(text, start) and not _splits_word(text, start + len(part)):
            return True
        start = text.find(part, start + 1)
    return False


def _splits_word(text: str, at: int) -> bool:
    return 0 < at < len(text) and bool(_LETTER.match(text[at - 1]) and _LETTER.match(text[at]))
