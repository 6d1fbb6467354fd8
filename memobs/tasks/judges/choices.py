"""Reading which option of a multiple-choice question a reply has chosen."""

from __future__ import annotations

import re
from collections.abc import Sequence

from memobs.gates.whole_words import contains


def chosen(reply: str, options: Sequence[str]) -> set[str]:
    """The letters named after any ``<final_answer>``: in brackets, or alone, or by the option's own text."""
    texts = {option[1].lower(): option[3:].strip() for option in options}
    final, letters = (
        reply.rpartition("<final_answer>")[2].replace("</final_answer>", "").strip(),
        "".join(texts),
    )
    # Alone, a letter must not be the article in "a dog".
    alone = rf"(?:^|\b(?:answer|option|choice)(?: is)?\W+)\W*([{letters}])"
    alone += rf"(?:\s*$|[.):,*]| (?:or|and) ([{letters}])\b)"
    for pattern in (rf"\(([{letters}])\)()", alone):
        if found := {letter for match in re.findall(pattern, final.lower()) for letter in match if letter}:
            return found
    return {letter for letter, text in texts.items() if text and contains(final, text)}
