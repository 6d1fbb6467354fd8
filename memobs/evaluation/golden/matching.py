"""Deciding whether a memory is one that a case names."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from memobs.evaluation.golden.cases import Case
from memobs.events import Hit
from memobs.owners import may_be_same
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


def expectations_met(case: Case, hit: Hit) -> tuple[set[str], set[str]]:
    """The expected ids and the expected texts that *hit* answers to."""
    # Ids are unique only within an owner, so another user's "m1" is not the one expected.
    foreign = (
        case.owner and hit.owner and not may_be_same(hit.owner, case.owner) and hit.scope in (None, "user")
    )
    return (set(), set()) if foreign else _named(hit, case.expected, case.expected_text)


def is_expected(case: Case, hit: Hit) -> bool:
    return any(expectations_met(case, hit))


def is_forbidden(case: Case, hit: Hit) -> bool:
    by_id, by_text = _named(hit, case.forbidden, case.forbidden_text)
    # "Moved from Paris to Rome" is the right answer, though it mentions the stale one.
    return bool(by_id or (by_text and not is_expected(case, hit)))


def _named(hit: Hit, ids: Sequence[str], texts: Sequence[str]) -> tuple[set[str], set[str]]:
    # A target that returns bare strings may mean them as ids.
    id = hit.text if hit.id is None else hit.id
    return {name for name in ids if name == id}, {part for part in texts if contains(hit.text or "", part)}


def _splits_word(text: str, at: int) -> bool:
    return 0 < at < len(text) and bool(_LETTER.match(text[at - 1]) and _LETTER.match(text[at]))
