"""``--judge local``: the strict judge, with an entailment model for the replies that use other words."""

from __future__ import annotations

import re
from statistics import fmean

from memobs.scan.models import Entailer
from memobs.tasks.judges.faults import ProseComparison
from memobs.tasks.judges.strict import StrictJudge
from memobs.tasks.judges.terms import Term
from memobs.tasks.judges.times import Time, lies_within
from memobs.tasks.judges.vocabulary import ALTERNATIVES

_SURE = 0.9
_PROSE = 12
"""A reply of several sentences, and more content words than this, explains itself as it answers."""
_LONGEST = 1_500
"""Characters of a reply that the model is shown."""
_ELABORATION = re.compile(r" (?:where|which|with an?|by the) |, (?:making|allowing|leaving|giving) ")
_OPEN = re.compile(
    r"(?i)^(?:why|how (?!many|much|long|often|old))|"
    r"\b(?:feel|think|say|inspir|motivat|appreciat|describ|react)"
)
_REASONS = re.compile(r",? and |, | - ")


class EntailmentJudge(StrictJudge):
    """The model can stand in for missing words. It never overrules a name, a number, a time or a denial."""

    name = "local"

    def __init__(self, model: Entailer) -> None:
        self._model = model
        self.version = f"2 {model.name.rstrip('/').rpartition('/')[2]}"

    def _compare(self, question: str, claim: str, reply: str) -> str | None:
        def entails(premise: str, hypothesis: str) -> bool:
            (weight,) = self._model.weigh([(f"{question} {premise[:_LONGEST]}", hypothesis[:_LONGEST])])
            return weight.entails > _SURE

        comparison = _WithinPeriods(question, claim, reply)
        fault = comparison.fault()
        if fault is None or comparison.lacks_exact() or comparison.conflict():
            return fault
        # On its own, the model also passes replies that are merely on the right topic.
        if comparison.share_given() >= 0.5 and entails(reply, claim):
            return None
        # A reply may leave out a detail, or give one of several reasons, if it says nothing else.
        parts = _REASONS.split(claim) if _OPEN.search(question) else _ELABORATION.split(claim)[:1]
        briefer = (_WithinPeriods(question, part, reply) for part in parts)
        least = min(2, len(comparison.needed()) // 2)
        given = any(b.share_given() == 1 and len(b.needed()) >= least and not b.fault() for b in briefer)
        return None if given and (comparison.is_prose or entails(claim, reply)) else fault


class _WithinPeriods(ProseComparison):
    """A time that lies within the gold answer's is right: 12 June 2023, for June 2023."""

    @property
    def is_prose(self) -> bool:
        return len(self._whole_reply.sentences) > 1 and len(self._whole_reply.terms) > _PROSE

    def _extra_item(self) -> str | None:
        """In prose, only an alternative such as "tea or coffee" is a second answer."""
        hedges = any(phrase.joint in ALTERNATIVES for phrase in self._reply.phrases)
        return super()._extra_item() if hedges or not self.is_prose else None

    def lacks_exact(self) -> bool:
        return any(self._is_exact(term) and term.key not in self._said for term in self.needed())

    def share_given(self) -> float:
        return fmean([term.key in self._said for term in self.needed()] or [0])

    def needed(self) -> list[Term]:
        return list(filter(self._is_needed, self._gold.terms))

    def _meanings(self, term: Term) -> set[str]:
        periods = (gold.key for gold in self._gold.terms if gold.is_time and term.is_time)
        return super()._meanings(term) | {k for k in periods if lies_within(Time.of(term.key), Time.of(k))}
