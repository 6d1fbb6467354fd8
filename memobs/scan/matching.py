"""Finding the texts that are nearest to one fact, and telling which of them state it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from memobs.scan import models
from memobs.scan.comparing import MAX_TEXT
from memobs.scan.options import WORDS, ScanOptions
from memobs.scan.rules.claims import as_sentence, is_english
from memobs.text.terms import terms

_EMBEDDED, _JUDGED = 500, 8


class Closeness(Enum):
    SAME = auto()
    """A model estimates that the text states the fact."""
    UNSURE = auto()
    """It is so like the fact that it may state it."""
    DIFFERENT = auto()


class Near(NamedTuple):
    text: str
    closeness: Closeness


class Nearest(NamedTuple):
    texts: list[Near]
    """The nearest first."""
    by_meaning: bool


def nearest_to(fact: str, texts: Sequence[str], options: ScanOptions | None) -> Nearest:
    """By meaning if *options* allow the local models and *fact* is an English statement, or else by words."""
    wanted = terms(fact)
    shares = {text: len(wanted & terms(text[:MAX_TEXT])) / (len(wanted) or 1) for text in texts}
    by_words = sorted(shares, key=shares.__getitem__, reverse=True)
    if (
        options
        and options.judge != WORDS
        and len(fact.split()) > 1
        and is_english(fact)
        and models.installed()
    ):
        readable = [text for text in by_words[:_EMBEDDED] if len(text) <= MAX_TEXT and is_english(text)]
        with suppress(models.ModelError):
            if readable:
                return Nearest(_by_meaning(fact, readable, options), len(readable) == len(by_words))
    sharing = [text for text in by_words[:_JUDGED] if shares[text]]
    return Nearest(
        [Near(t, Closeness.UNSURE if shares[t] >= 0.5 else Closeness.DIFFERENT) for t in sharing], False
    )


def _by_meaning(fact: str, texts: Sequence[str], options: ScanOptions) -> list[Near]:
    hypothesis, premises = as_sentence(fact), list(map(as_sentence, texts))
    vectors = models.embedder(options.embedding_model).embed([hypothesis, *premises])
    cosines = (vectors[1:] @ vectors[0]).tolist()
    places = [
        n
        for n in sorted(range(len(texts)), key=cosines.__getitem__, reverse=True)[:_JUDGED]
        if cosines[n] > 0.25
    ]
    weighed = models.entailer(options.entailment_model).weigh([(premises[n], hypothesis) for n in places])
    found = []
    for place, (entails, contradicts) in zip(places, weighed, strict=True):
        if entails > 0.7 and cosines[place] >= 0.35:
            found.append(Near(texts[place], Closeness.SAME))
        else:
            unsure = contradicts < 0.5 and (cosines[place] >= 0.6 or entails > 0.3)
            found.append(Near(texts[place], Closeness.UNSURE if unsure else Closeness.DIFFERENT))
    return found
