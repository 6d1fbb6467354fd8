"""Version 1 of the offline judge: a reply must be complete, and contradict nothing.

Baselines name it, so its verdicts must not change. `StrictJudge` builds on it.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from memobs.evaluation.tasks.judges import Judgement, refusals
from memobs.evaluation.tasks.judges.faults import MIN_SHARE, AnswerComparison
from memobs.evaluation.tasks.judges.terms import fold, read
from memobs.evaluation.tasks.scenarios import Criterion

_HEDGE = r"\W*(?:(?:most |very )?(?:likely|probably|presumably|possibly),? )?"
_YES = re.compile(rf"{_HEDGE}(?:yes|yeah|是的?|对|会|有)(?!\w)|\W*(?:likely|probably)(?:[,.;]|$)")
_NO = re.compile(
    rf"{_HEDGE}(?:(?:no|not|nope|unlikely)(?= ?[,.;!(—]| -|$| since| because)|(?:不是?|不会|没有|否)(?!\w))"
)
REASON = re.compile(r";\s+(?=(?:he|she|they|it|because|since|as|though)\b)")


class LiteralJudge:
    name = "strict"
    version = "1"

    def answers(self, question: str, gold: Sequence[str], reply: str) -> Judgement:
        faults = [self._fault(question, answer, reply) for answer in gold]
        return Judgement(True) if None in faults else Judgement(False, faults[0])

    def refuses(self, question: str, reply: str) -> Judgement:
        if not refusals.declines(reply):
            return Judgement(False, "it should say that it does not know")
        return Judgement(False, "it declines, then guesses") if refusals.guesses(reply) else Judgement(True)

    def meets(self, question: str, criterion: Criterion, reply: str) -> Judgement | None:
        return None

    def notes(self) -> list[str]:
        return []

    def _fault(self, question: str, answer: str, reply: str) -> str | None:
        if fold(answer).rstrip(".。") == fold(reply).rstrip(".。"):
            return None
        if refusals.declines(answer):
            return self.refuses(question, reply).reason
        if refusals.declines(reply):
            return "it declines to answer"
        stance, reason = stance_of(answer)
        if stance is not None:
            said, rest = stance_of(reply)
            if said != stance:
                return f"it should say {'yes' if stance else 'no'}"
            return other_reason(question, reason, rest)
        claim, reason, *_ = *REASON.split(answer, maxsplit=1), ""
        if not read(claim).terms:
            # Only its case tells the name Will from the verb.
            found = claim and re.search(rf"(?<!\w){re.escape(claim)}(?!\w)", reply)
            return None if found else f"it lacks {answer!r:.80}"
        return AnswerComparison(question, claim, reply).fault() or other_reason(
            f"{question} {claim}", reason, reply
        )


def stance_of(text: str) -> tuple[bool | None, str]:
    """Whether *text* opens with yes or no, and the rest of it."""
    folded = fold(text)
    for stance, pattern in ((False, _NO), (True, _YES)):
        if match := pattern.match(folded):
            return stance, folded[match.end() :]
    return None, text


def other_reason(known: str, reason: str, reply: str) -> str | None:
    """Find a reason that differs from the gold answer's. A reply may give no reason at all."""
    wanted, given = (read(text).keys - read(known).keys for text in (reason, reply))
    if wanted and given and len(wanted & given) < MIN_SHARE * len(wanted):
        return "it gives another reason"
    return None
