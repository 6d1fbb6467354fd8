"""Finding a phrase of ``must_include`` or ``must_exclude`` in a reply."""

from __future__ import annotations

import re

from memobs.gates.whole_words import contains
from memobs.tasks.judges.terms import read

_PROSE = re.compile(r"[\w\s,.:/'-]+")


def mentions(text: str, phrase: str) -> bool:
    """Whether *text* has *phrase* as whole words.

    Numbers, dates and word endings may be spelt differently, but a phrase with symbols must match exactly.
    """
    if contains(text, phrase):
        return True
    wanted, said = read(phrase).terms, read(text).terms
    if not wanted or not _PROSE.fullmatch(phrase):
        return False
    return any(
        all(b.key == a.key and b.denied >= a.denied for a, b in zip(wanted, said[at:], strict=False))
        for at in range(len(said) - len(wanted) + 1)
        if said[at].key == wanted[0].key
    )
