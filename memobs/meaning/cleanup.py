"""What to do with each entry of a problem. An entry is to be deleted only if no fact goes with it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from memobs.clock import DAY
from memobs.meaning.comparing import MAX_TEXT
from memobs.meaning.problems import ProblemType, StoreProblem
from memobs.meaning.rules.claims import read_claim
from memobs.meaning.rules.expiry import names_a_time
from memobs.store import ScannedEntry
from memobs.text.words import words

Action: TypeAlias = Literal["delete", "keep", "review"]

_SEVERAL_FACTS = re.compile(r"\b(?:and|but|with|who|which)\b|[;\n，；。].|, \w+ \w|[.!?] \S")
_MAX_JUNK_WORDS = 25


class CleanupStep(NamedTuple):
    action: Action
    entry: ScannedEntry
    problem: StoreProblem


class Cleanup:
    def __init__(self, problems: Sequence[StoreProblem]) -> None:
        self._problems = problems
        self._unreachable = {p.entries[0] for p in problems if p.type is ProblemType.UNREACHABLE}

    def steps(self) -> list[CleanupStep]:
        """One step for each entry that is in a problem. An entry that any problem deletes is deleted."""
        steps = [CleanupStep(self.action(p, entry), entry, p) for p in self._problems for entry in p.entries]
        ranked = sorted(steps, key=lambda step: ("keep", "review", "delete").index(step.action))
        decided = {step.entry: step for step in ranked}
        return [step for step in steps if decided[step.entry] is step]

    def action(self, problem: StoreProblem, entry: ScannedEntry) -> Action:
        keep, text = problem.keep, entry.text or ""
        if problem.type is ProblemType.JUNK:
            return "delete" if len(words(text)) <= _MAX_JUNK_WORDS else "review"
        if keep is None or not problem.ordered:
            return "review"
        contradiction = problem.type is ProblemType.CONTRADICTION
        if entry is keep or (contradiction and entry is problem.entries[-1]):
            return "keep"
        if keep in self._unreachable or entry.context != keep.context or entry.text is None:
            return "review"
        if contradiction:
            return "review" if _SEVERAL_FACTS.search(text) else "delete"
        return "review" if _is_a_bare_value(text) or _may_be_another_time(entry, keep) else "delete"


def _is_a_bare_value(text: str) -> bool:
    """Such as "Lisbon", which may be the home city under one key and the birthplace under another."""
    return len(words(text)) == 1 or (text.startswith("{") and len(words(text)) <= 2)


def _may_be_another_time(a: ScannedEntry, b: ScannedEntry) -> bool:
    """As with "Took the insulin dose" or "Flies to Oslo tomorrow", written on two days."""
    if a.written_at is None or b.written_at is None or a.written_at // DAY == b.written_at // DAY:
        return False
    text = (a.text or "")[:MAX_TEXT]
    return names_a_time(text) or (a.gist == b.gist and read_claim(text).event)
