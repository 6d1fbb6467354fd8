"""Deciding whether a hit is an entry that a case names."""

from __future__ import annotations

from collections.abc import Sequence

from memobs.core.events import Hit
from memobs.core.owners import may_be_same
from memobs.gates.whole_words import contains
from memobs.golden.cases import Case


def expectations_met(case: Case, hit: Hit) -> tuple[set[str], set[str]]:
    """The expected ids and the expected texts that *hit* matches."""
    # Ids are unique only within an owner, so another user's "m1" is not the one expected.
    foreign = (
        case.owner and hit.owner and not may_be_same(hit.owner, case.owner) and hit.scope in (None, "user")
    )
    return (set(), set()) if foreign else _named(hit, case.expected, case.expected_text)


def is_expected(case: Case, hit: Hit) -> bool:
    return any(expectations_met(case, hit))


def is_forbidden(case: Case, hit: Hit) -> bool:
    by_id, by_text = _named(hit, case.forbidden, case.forbidden_text)
    # "Moved from Paris to Rome" is the right answer, though it mentions the stale one.
    return bool(by_id or (by_text and not is_expected(case, hit)))


def _named(hit: Hit, ids: Sequence[str], texts: Sequence[str]) -> tuple[set[str], set[str]]:
    # A target that returns bare strings may mean them as ids.
    id = hit.text if hit.id is None else hit.id
    return {name for name in ids if name == id}, {part for part in texts if contains(hit.text or "", part)}
