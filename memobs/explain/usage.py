"""Estimating which injected memories an answer used, from the words that they share.

It sees wording and not meaning, so a memory that was paraphrased, or quietly obeyed, looks unused.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from memobs.text.words import UNSPACED, words

MIN_SHARE = 1 / 3
ENOUGH_WORDS = 1

_STEM = 5
_UNSPACED = re.compile(f"[{UNSPACED}]")
_COMMON = frozenset(
    words("""
    a about after all also am an and any are as at be been but by can could d did do does for from had has
    have he her him his how i if in into is it its just ll m me more my no not now of on or our out re
    really s she so some t than that the their them then there these they this to too up us user ve very was
    we were what when where which who why will with would you your
    """)
)


class Use(NamedTuple):
    used: bool
    words: list[str]
    """The memory's words that the answer has and the query does not."""


def estimate(answer: str, query: str | None, texts: Sequence[str]) -> list[Use]:
    """For each injected text, whether the answer has enough of what only a memory could have supplied."""
    said, asked = _terms(answer), _terms(query or "")
    own = {text: {stem: word for stem, word in _terms(text).items() if stem not in asked} for text in texts}
    # A word that several memories have is weak evidence for any one of them.
    holders = Counter(stem for terms in own.values() for stem in terms)

    def use(terms: dict[str, str]) -> Use:
        echoed = [stem for stem in terms if stem in said]
        weight = sum(1 / holders[stem] for stem in echoed)
        needed = min(ENOUGH_WORDS, MIN_SHARE * sum(1 / holders[stem] for stem in terms))
        return Use(bool(echoed) and weight >= needed, [terms[stem] for stem in echoed])

    return [use(own[text]) for text in texts]


def _terms(text: str) -> dict[str, str]:
    """Words by their stems. A script without spaces gives pairs of characters, since one means little."""
    tokens = words(text)
    pairs = [a + b for a, b in pairwise(tokens) if _UNSPACED.match(a) and _UNSPACED.match(b)]
    spaced = [word for word in tokens if word not in _COMMON and not _UNSPACED.match(word)]
    return {word.removesuffix("s")[:_STEM] if word.isalpha() else word: word for word in spaced + pairs}
