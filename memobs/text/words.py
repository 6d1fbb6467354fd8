"""Comparing texts whatever their case, spacing and Unicode form, in any script."""

from __future__ import annotations

import re
import unicodedata

UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
"""Character ranges of Thai, Japanese and Chinese, which put no spaces between words."""

_MARKS = "\u0300-\u036f\u0900-\u0963\u0966-\u0dff"
_WORD = re.compile(rf"[{UNSPACED}]|\d+(?:[.,:/-]\d+)+|(?:[^\W_{UNSPACED}]|[{_MARKS}])+[+#]*")
_ASCII_WORD = re.compile(r"\d+(?:[.,:/-]\d+)+|[a-z0-9]+[+#]*")
_FILLER = frozenset({"a", "an", "the", "user", "s", "is", "are", "really", "also", "that", "的", "了"})


def normalise(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def words(text: str) -> list[str]:
    """The words of *text* in lower case. In a script without spaces, each character is one."""
    return _ASCII_WORD.findall(text.lower()) if text.isascii() else _WORD.findall(normalise(text))


def gist(text: str) -> str:
    """What near-duplicates share: the same words in the same order, but for filler and punctuation.

    Anything looser would call "coffee cost 3.41" a copy of "coffee cost 4.10".
    """
    return " ".join([word for word in words(text) if word not in _FILLER]) or text
