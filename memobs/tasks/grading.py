"""Grading one reply against everything that its question expects.

The scores that public benchmarks define are computed as their own scorers compute them.
"""

from __future__ import annotations

import re
import string
from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from memobs.tasks.judges import Judge, Judgement
from memobs.tasks.judges.terms import mentions, stem
from memobs.tasks.scenarios import Question
from memobs.text.whole_words import contains

NEEDS_LLM = "its criteria are prose, which needs an LLM judge"
NO_GOLD = "it has no gold answer"


_PUNCTUATION = str.maketrans("", "", string.punctuation)
_IGNORED = re.compile(r"\b(?:a|an|the|and)\b")


class Grade(NamedTuple):
    passed: bool | None
    reason: str | None = None
    abstained: bool | None = None
    f1: float | None = None
    fama: float | None = None
    errored: bool = False
    """The judge was asked, and gave no verdict."""
    incomplete: bool = False
    """Something that the reply should hold is missing or wrong."""


def grade(question: Question, reply: str, judge: Judge) -> Grade:
    """Grade a reply. In FAMA, what it must say counts as presence, and what it must not as forgetting."""
    f1 = _best_f1(question, reply)
    presence, forgetting = _verdicts(question, reply, judge)
    verdicts = presence + forgetting
    if not verdicts:
        return Grade(None, NEEDS_LLM if question.criteria else NO_GOLD, f1=f1)
    # Scoring only the parts that were judged would let a judge's outage move the mean.
    if unjudged := [verdict for verdict in verdicts if verdict.passed is None]:
        return Grade(None, unjudged[0].reason, f1=f1, errored=True)
    present, forgotten = ([bool(verdict.passed) for verdict in kind] for kind in (presence, forgetting))
    return Grade(
        passed=all(present + forgotten),
        reason="; ".join(verdict.reason or "" for verdict in verdicts if not verdict.passed) or None,
        abstained=present[0] if question.refuse else None,
        f1=f1,
        fama=fama(present, forgotten) if present else None,
        incomplete=not all(present),
    )


def _verdicts(question: Question, reply: str, judge: Judge) -> tuple[list[Judgement], list[Judgement]]:
    presence = []
    if question.refuse:
        presence.append(judge.refuses(question.text, reply))
    elif question.choices:
        letters = sorted(_chosen(reply, question.choices))
        reason = f"it chooses {', '.join(letters) or 'nothing'}, and the answer is {question.answers[0]}"
        presence.append(Judgement(letters == [*question.answers], reason))
    elif answers := [answer for answer in question.answers if answer.strip()]:
        presence.append(judge.answers(question.text, answers, reply))
    presence += [Judgement(mentions(reply, part), f"it lacks {part!r}") for part in question.must_include]
    forgetting = [Judgement(not mentions(reply, part), f"it says {part!r}") for part in question.must_exclude]
    for criterion in question.criteria:
        if verdict := judge.meets(question.text, criterion, reply):
            if verdict.passed is False:
                verdict = Judgement(False, f"{'not ' if criterion.expected else ''}{criterion.text!r}")
            (presence if criterion.expected else forgetting).append(verdict)
    return presence, forgetting


def _chosen(reply: str, options: Sequence[str]) -> set[str]:
    """The letters of the options that a reply chooses, after any ``<final_answer>``.

    It may name one in brackets, alone, or by the option's own text.
    """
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


def _best_f1(question: Question, reply: str) -> float | None:
    if question.choices:
        return None
    answers = ("",) if question.locomo_category == "5" else question.answers
    return max((token_f1(reply, answer, question.locomo_category) for answer in answers), default=None)


def token_f1(prediction: str, answer: str, category: str | None = None) -> float:
    """LoCoMo's F1, quirks included. Its categories 1, 3 and 5 have rules of their own."""
    if category == "5":
        return float(
            any(part in prediction.lower() for part in ("no information available", "not mentioned"))
        )
    if category == "1":
        given = [_tokens(part) for part in prediction.split(",")]
        return fmean(max(_f1(part, gold) for part in given) for gold in map(_tokens, answer.split(",")))
    return _f1(_tokens(prediction), _tokens(answer.partition(";")[0] if category == "3" else answer))


def fama(presence: Sequence[bool], forgetting: Sequence[bool]) -> float:
    """Memora's forgetting-aware accuracy, from whether each criterion of the two kinds was met."""
    if not presence:
        return 0.0
    return max(0.0, fmean(presence) - forgetting.count(False) / (len(presence) + len(forgetting)))


def _tokens(text: str) -> Counter[str]:
    return Counter(map(stem, _IGNORED.sub(" ", text.lower().translate(_PUNCTUATION)).split()))


def _f1(given: Counter[str], gold: Counter[str]) -> float:
    shared = (given & gold).total()
    return 2 * shared / (given.total() + gold.total()) if shared else 0.0
