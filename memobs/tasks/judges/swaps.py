"""Finding two terms that have changed places around the same words, as in "she owes him" or "1-3"."""

from __future__ import annotations

import re
from itertools import product

from memobs.tasks.judges import numbers, times
from memobs.tasks.judges.terms import fold, read, stem
from memobs.tasks.judges.vocabulary import BASE_FORMS, MUTUAL, SAME_IN_A_FRAME
from memobs.text.words import UNSPACED

_TOKEN = re.compile(
    rf"{times.TOKEN}|[{UNSPACED}]|'s\b|\d+(?:[.:]\d+)*|[^\W\d_{UNSPACED}]+"
    r"|(?<=\d) ?[-–] ?(?=\d)|[,.;&、。<>→]"
)
_IGNORED = frozenset(["a", "an", "the", "also", "still", "just", "now"])
_PERSONS = frozenset(["i", "you", "he", "she", "we", "they", "user", *"我你他她"])
_LONGEST_TERM, _LONGEST_FRAME = 4, 12
"""In words."""

_Words = tuple[str, ...]


def swap(gold: str, reply: str) -> str | None:
    """Say which terms of *gold* are swapped in *reply*, unless the frame between them is symmetric."""
    ours, theirs = _words(gold), _words(reply)
    longest = 2 * _LONGEST_TERM + _LONGEST_FRAME
    said = {theirs[at : at + n] for at in range(len(theirs)) for n in range(1, longest + 1)}
    for start, length in product(range(1, len(ours)), range(1, _LONGEST_FRAME + 1)):
        end = start + length
        if (frame := ours[start:end]) not in said:
            continue
        for left, right in product(range(1, min(start, _LONGEST_TERM) + 1), range(1, _LONGEST_TERM + 1)):
            one, other = ours[start - left : start], ours[end : end + right]
            if (
                other
                and other + frame + one in said
                and one + frame + other not in said
                and all(map(_is_term, (one[0], one[-1], other[0], other[-1])))
                and not _is_symmetric(ours[: start - left], frame, ours[end + right :])
            ):
                return f"it swaps {' '.join(one)!r:.80} and {' '.join(other)!r:.80}"
    return None


def _words(text: str) -> _Words:
    words: list[str] = []
    text = re.sub(r"\n|\b(?:as well as|along with)\b", ",", fold(text))
    for token in _TOKEN.findall(times.with_plain_dates(numbers.in_digits(text))):
        word = SAME_IN_A_FRAME.get(token.strip()) or BASE_FORMS.get(token, token)
        if word not in _IGNORED and not (word == "and" and words[-1:] == ["and"]):
            words.append(stem(word) if word.isalpha() and read(word).terms else word)
    return tuple(words)


def _is_term(word: str) -> bool:
    return word in _PERSONS or (word != "'s" and bool(read(word).terms))


def _is_symmetric(before: _Words, frame: _Words, after: _Words) -> bool:
    if frame == ("is",):  # "Max is her dog" may be turned around, but not "he is her boss".
        return not after or not _is_term(after[0])
    if (terms := set(filter(_is_term, frame))) and terms <= read(MUTUAL).keys:
        return True
    # The items of a list may come in any order, if the same words stand around each.
    joints = [at for at, word in enumerate(frame) if word == "and"]
    tail, head = (frame[: joints[0]], frame[joints[-1] + 1 :]) if joints else ((), frame)
    return after[: len(tail)] == tail and before[len(before) - len(head) :] == head
