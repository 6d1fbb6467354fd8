"""NLTK's Porter stemmer, by which LoCoMo's F1 is defined."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, lru_cache

_LONGEST_WORD = 100


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    # The stemmer recurses once for each "y" in a row.
    return _stemmer()(word) if len(word) <= _LONGEST_WORD else word


@cache
def _stemmer() -> Callable[[str], str]:
    # NLTK takes about a second to import, which a command that judges nothing should not pay.
    from nltk.stem.porter import PorterStemmer  # type: ignore[import-untyped]

    return PorterStemmer().stem  # type: ignore[no-any-return]
