"""Grading one reply against everything that its question expects."""

from __future__ import annotations

from typing import NamedTuple

from memobs.tasks.judges import Judge, Judgement
from memobs.tasks.judges.choices import chosen
from memobs.tasks.judges.phrases import mentions
from memobs.tasks.scenarios import Question
from memobs.tasks.scores import fama, token_f1

NEEDS_LLM = "its criteria are prose, which needs an LLM judge"
NO_GOLD = "it has no gold answer"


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
    f1 = _f1(question, reply)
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
        letters = sorted(chosen(reply, question.choices))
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


def _f1(question: Question, reply: str) -> float | None:
    if question.choices:
        return None
    answers = ("",) if question.locomo_category == "5" else question.answers
    return max((token_f1(reply, answer, question.locomo_category) for answer in answers), default=None)
