"""A golden set as questions, which are put to the memory as it is."""

from __future__ import annotations

from collections import Counter, defaultdict

from memobs.gates import UNCATEGORISED
from memobs.golden.cases import Case, GoldenSet
from memobs.tasks.judges.terms import mentions
from memobs.tasks.scenarios import Message, Question, Scenario, Suite


def read(golden_set: GoldenSet) -> Suite:
    by_owner: defaultdict[str | None, list[Case]] = defaultdict(list)
    repairs = Counter[str]()
    for case in golden_set.cases:
        if case.answer or case.expected_text or not (case.expected or case.forbidden):
            by_owner[case.owner].append(case)
        else:
            repairs["cases with ids and no text or answer, skipped"] += 1
    scenarios = [
        Scenario(
            owner or "(no owner)",
            [Message(text, case.id) for case in cases for text in case.expected_text],
            list(map(_question, cases)),
            existing=True,
            owner=owner,
        )
        for owner, cases in by_owner.items()
    ]
    return Suite(golden_set.name, scenarios, repairs)


def _question(case: Case) -> Question:
    answers = (case.answer,) if case.answer else case.expected_text
    return Question(
        *(case.id, case.query, case.category or UNCATEGORISED),
        answers=answers,
        must_exclude=tuple(old for old in case.forbidden_text if not any(mentions(a, old) for a in answers)),
        refuse=not (answers or case.forbids),
    )
