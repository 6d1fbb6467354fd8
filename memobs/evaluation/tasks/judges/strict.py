"""The default judge. With no model, it errs by failing a right answer, seldom by passing a wrong one."""

from __future__ import annotations

import re

from memobs.evaluation.tasks.judges import Judgement, refusals
from memobs.evaluation.tasks.judges.literal import REASON, LiteralJudge, other_reason, stance_of
from memobs.evaluation.tasks.judges.prose import ProseComparison
from memobs.evaluation.tasks.judges.rewording import resolved, reworded, with_acronyms_of
from memobs.evaluation.tasks.judges.terms import fold, read
from memobs.evaluation.tasks.scenarios import Criterion

_FIRST_SENTENCE = re.compile(r"(?s).*?(?:[.!?](?=\s+[A-Z])|[。\n]|, (?:although|though)\b|$)")
_RESTATED = 0.75
"""A reply with this share of a yes-or-no question's words answers it, though it has no yes or no."""


class StrictJudge(LiteralJudge):
    version = "2"

    def meets(self, question: str, criterion: Criterion, reply: str) -> Judgement | None:
        return self.answers(question, [criterion.stated], reply) if criterion.stated else None

    def _fault(self, question: str, answer: str, reply: str) -> str | None:
        if fold(answer).rstrip(".。") == fold(reply).rstrip(".。") or refusals.declines(answer):
            return super()._fault(question, answer, reply)
        answer, reply = with_acronyms_of(reply, answer), with_acronyms_of(answer, reply)
        question, answer, reply = map(reworded, (question, answer, reply))
        opening = _FIRST_SENTENCE.findall(reply.strip())[0]
        stance, reason = stance_of(answer)
        # Further on, "the date is not recorded" is a remark on an answer that has been given.
        if refusals.declines(opening) and stance_of(reply)[0] is None:
            return "it declines to answer"
        if stance is not None:
            said, rest = stance_of(reply)
            if said is None:
                said, rest = _implied_stance(question, opening), ""
            if said != stance:
                return f"it should say {'yes' if stance else 'no'}"
            return other_reason(question, reason, rest)
        claim, reason, *_ = *REASON.split(answer, maxsplit=1), ""
        if not read(claim).terms:
            return super()._fault(question, answer, reply)
        fault = self._compare(question, claim, reply)
        if fault and any(self._compare(question, claim, date) is None for date in resolved(reply)):
            return None
        return fault or other_reason(f"{question} {claim}", reason, reply)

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
