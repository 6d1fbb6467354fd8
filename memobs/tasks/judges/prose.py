"""Comparing a reply with the gold answer, when the reply may be prose that says more."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

from memobs.tasks.judges.faults import AnswerComparison
from memobs.tasks.judges.terms import Phrase, Term, read, spell
from memobs.tasks.judges.vocabulary import ELABORATIONS, LIGHT_VERBS, QUALITIES

_CAPITALISED = re.compile(r"\b[A-Z][a-z]+\b")


class ProseComparison(AnswerComparison):
    def __init__(self, question: str, gold: str, reply: str) -> None:
        super().__init__(question, gold, reply)
        self._people = read(", ".join(_CAPITALISED.findall(question))).keys
        # What follows the sentence that completes the answer is comment, and adds no item and no time.
        left, answering = set(self._said), list[list[Phrase]]()
        for sentence in self._reply.sentences:
            if not left and answering:
                break
            answering.append(sentence)
            left -= {term.key for phrase in sentence for term in phrase.terms}
        self._whole_reply = self._reply
        self._reply = self._reply._replace(sentences=answering)

    def conflict(self) -> str | None:
        return super().conflict() or self._other_person()

    def _denied(self) -> str | None:
        """To "What won't he do?", "he won't quit" gives the answer "quit"."""
        return None if re.search(r"\b(?:not|never)\b|n't\b", self._asked) else super()._denied()

    def _other_person(self) -> str | None:
        """Find "Bea had plans" for "Ana had plans", where the question names both."""
        said = [pair for phrase in self._whole_reply.phrases for pair in pairwise(phrase.terms)]
        for who, what in (pair for phrase in self._gold.phrases for pair in pairwise(phrase.terms)):
            theirs = {a.key: a for a, b in said if b.key == what.key and a.key in self._people}
            if who.key in self._people and theirs and who.key not in theirs:
                return f"it says that of {spell([*theirs.values()])!r:.80}"
        return None

    def _is_needed(self, term: Term) -> bool:
        if term.key in LIGHT_VERBS and term.key not in self._question.keys and not self._counts:
            # In "It takes two", the number alone is no answer.
            others = [other for other in self._gold.terms if other.key not in LIGHT_VERBS]
            if others and all(other.is_number for other in others):
                return True
        return super()._is_needed(term)

    def _is_exact(self, term: Term) -> bool:
        return super()._is_exact(term) or term.said in QUALITIES

    def _list_items(self, items: list[Phrase]) -> Iterator[Phrase]:
        """Leave out the phrases that only stand beside the answer."""
        first = next(n for n, item in enumerate(items) if self._answers(item))
        last = max(n for n, item in enumerate(items) if self._answers(item))
        # In "hoodies to show her style and creativity", the list is of something else.
        since = max(n for n, term in enumerate(items[last].terms) if term.key in self._wanted)
        moved_on = sum(map(self._is_new, items[last].terms[since:])) > 1
        asks_time = any(term.is_time for term in self._gold.terms)
        # In "his favorite game, chess, at the fair", the first phrase ends with what was asked for.
        named = (
            first > 0 and items[first].joint == "," and items[first - 1].terms[-1].key in self._question.keys
        )
        aside = (
            {first - 1, *[last + 1] * ([item.joint for item in items[last + 1 :]] == [","])} if named else ()
        )
        for n, item in enumerate(items):
            dates_it = not asks_time and any(term.is_time for term in item.terms)
            elaborates = n == 0 and item.joint in ELABORATIONS
            if not (n in aside or dates_it or elaborates or (moved_on and n > last)):
                yield item
