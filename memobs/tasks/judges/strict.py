"""The default judge. With no model, it errs by failing a right answer, seldom by passing a wrong one."""

from __future__ import annotations

import re
from collections.abc import Sequence

from memobs.tasks.judges import Judgement, refusals
from memobs.tasks.judges.faults import MIN_SHARE
from memobs.tasks.judges.prose import ProseComparison
from memobs.tasks.judges.reversals import reversal
from memobs.tasks.judges.rewording import resolved, reworded, with_acronyms_of
from memobs.tasks.judges.terms import fold, read
from memobs.tasks.scenarios import Criterion

_HEDGE = r"\W*(?:(?:most |very )?(?:likely|probably|presumably|possibly),? )?"
_YES = re.compile(rf"{_HEDGE}(?:yes|yeah|是的?|对|会|有)(?!\w)|\W*(?:likely|probably)(?:[,.;]|$)")
_NO = re.compile(
    rf"{_HEDGE}(?:(?:no|not|nope|unlikely)(?= ?[,.;!(—]| -|$| since| because)|(?:不是?|不会|没有|否)(?!\w))"
)
_REASON = re.compile(r";\s+(?=(?:he|she|they|it|because|since|as|though)\b)")
_FIRST_SENTENCE = re.compile(r"(?s).*?(?:[.!?](?=\s+[A-Z])|[。\n]|, (?:although|though)\b|$)")
_RESTATED = 0.75
"""A reply with this share of a yes-or-no question's words answers it, though it has no yes or no."""


class StrictJudge:
    name = "strict"
    version = "3"

    def answers(self, question: str, gold: Sequence[str], reply: str) -> Judgement:
        faults = [self._fault(question, answer, reply) for answer in gold]
        return Judgement(True) if None in faults else Judgement(False, faults[0])

    def refuses(self, question: str, reply: str) -> Judgement:
        if not refusals.declines(reply):
            return Judgement(False, "it should say that it does not know")
        return Judgement(False, "it declines, then guesses") if refusals.guesses(reply) else Judgement(True)

    def notes(self) -> list[str]:
        return []

    def meets(self, question: str, criterion: Criterion, reply: str) -> Judgement | None:
        return self.answers(question, [criterion.stated], reply) if criterion.stated else None

    def _fault(self, question: str, answer: str, reply: str) -> str | None:
        if fold(answer).rstrip(".。") == fold(reply).rstrip(".。"):
            return None
        if refusals.declines(answer):
            return self.refuses(question, reply).reason
        answer, reply = with_acronyms_of(reply, answer), with_acronyms_of(answer, reply)
        question, answer, reply = map(reworded, (question, answer, reply))
        opening = _FIRST_SENTENCE.findall(reply.strip())[0]
        stance, reason = _stance_of(answer)
        # Further on, "the date is not recorded" is a remark on an answer that has been given.
        if refusals.declines(opening) and _stance_of(reply)[0] is None:
            return "it declines to answer"
        if stance is not None:
            said, rest = _stance_of(reply)
            if said is None:
                said, rest = _implied_stance(question, opening), ""
            if said != stance:
                return f"it should say {'yes' if stance else 'no'}"
            return _other_reason(question, reason, rest)
        claim, reason, *_ = *_REASON.split(answer, maxsplit=1), ""
        if not read(claim).terms:
            # Only its case tells the name Will from the verb.
            found = claim and re.search(rf"(?<!\w){re.escape(claim)}(?!\w)", reply)
            return reversal(question, claim, reply) if found else f"it lacks {answer!r:.80}"
        if reversed_by := reversal(question, claim, reply):
            return reversed_by
        fault = self._compare(question, claim, reply)
        if fault and any(self._compare(question, claim, date) is None for date in resolved(reply)):
            return None
        return fault or _other_reason(f"{question} {claim}", reason, reply)

    def _compare(self, question: str, claim: str, reply: str) -> str | None:
        return ProseComparison(question, claim, reply).fault()


def _implied_stance(question: str, sentence: str) -> bool | None:
    """Read "No permit required" as no, and "They both dance" as yes to "Do they both dance?"."""
    asked, said = read(question), read(sentence)
    shared = [term for term in said.terms if term.key in asked.keys]
    if not shared or any(term.denied for term in asked.terms):
        return None
    if fold(sentence).startswith("no ") and said.terms[0] in shared:
        return False
    if len({term.key for term in shared}) < _RESTATED * len(asked.keys):
        return None
    if any(term.denied for term in shared):
        return False
    return True if asked.keys <= said.keys else None


def _stance_of(text: str) -> tuple[bool | None, str]:
    """Whether *text* opens with yes or no, and the rest of it."""
    folded = fold(text)
    for stance, pattern in ((False, _NO), (True, _YES)):
        if match := pattern.match(folded):
            return stance, folded[match.end() :]
    return None, text


def _other_reason(known: str, reason: str, reply: str) -> str | None:
    """Find a reason that differs from the gold answer's. A reply may give no reason at all."""
    wanted, given = (read(text).keys - read(known).keys for text in (reason, reply))
    if wanted and given and len(wanted & given) < MIN_SHARE * len(wanted):
        return "it gives another reason"
    return None
