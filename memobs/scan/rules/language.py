"""Telling English, which is all that the local models know, from other languages."""

from __future__ import annotations

import re

from memobs.text.terms import STOP_WORDS
from memobs.text.words import UNSPACED

_OTHER_SCRIPT = re.compile(r"[^\W\d_a-zA-Z\u00c0-\u024f]")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_LOWER_CASE_WORD = re.compile(r"\b[a-z\u00df-\u024f\u1e00-\u1eff]+\b")
_FOREIGN = frozenset(
    """
    el la los las de del y en es un una que para por su mi le les des du et est une dans avec au aux je il
    elle ne pas der das und ist ein eine einen mit von nicht dem zu auf bei ich em uma da não é di che della
    nel gli het een niet och är att på jest się nie bir yang usuario usuário utilisateur nutzer benutzer
    utente gebruiker
    """.split()  # noqa: SIM905
)
"""Common small words of other languages that are written in Latin letters."""
_ONLY_ENGLISH = STOP_WORDS - {"a", "am", "an", "as", "do", "in", "me", "on", "so", "was"}


def is_english(text: str) -> bool:
    """A name or a quoted word in another language does not make a text foreign."""
    if not text.isascii():
        # One Chinese character says about as much as three letters.
        other = len(_OTHER_SCRIPT.findall(text)) + 2 * len(_UNSPACED.findall(text))
        if 3 * other > sum(map(str.isalpha, text)):
            return False
    words = _LOWER_CASE_WORD.findall(text[:1].lower() + text[1:])
    foreign = sum(word in _FOREIGN or not word.isascii() for word in words)
    return foreign <= sum(word in _ONLY_ENGLISH for word in words)
