"""Telling a move or a merge from an ADD and a DELETE that have nothing to do with each other."""

from __future__ import annotations

from memobs.core.events import Decision
from memobs.text.terms import rough_terms

_MOST_PAIRS = 10_000
"""Texts are compared by their words only while there are few enough for the caller not to notice."""


def with_successors(changes: list[Decision]) -> list[Decision]:
    """Fold each DELETE whose text lives on in another change into that change, which then replaces it.

    A new entry with the same text is an UPDATE with the cause ``moved``. A longer text that has three
    quarters of the removed one's words has the cause ``merged``.
    """
    gone = [change for change in changes if change.op == "DELETE"]
    kept = [change for change in changes if change.op != "DELETE"]
    added: dict[tuple[str | None, str | None], list[int]] = {}
    for place, change in enumerate(kept):
        if change.op == "ADD" and change.text:
            added.setdefault((change.owner, change.text), []).append(place)
    unexplained = []
    for old in gone:
        if places := added.get((old.owner, old.before)):
            place = places.pop()
            kept[place] = _replacing(kept[place]._replace(op="UPDATE", before=old.before), old, "moved")
        else:
            unexplained.append(old)
    if not unexplained or len(unexplained) * len(kept) > _MOST_PAIRS:
        return kept + unexplained
    terms = [set() if new.cause else rough_terms(new.text or "") for new in kept]
    deleted = []
    for old in unexplained:
        its = rough_terms(old.before or "")
        heirs = (
            place
            for place, theirs in enumerate(terms)
            if kept[place].owner == old.owner
            and len(theirs) > len(its) > 1
            and 4 * len(its & theirs) >= 3 * len(its)
        )
        if (heir := next(heirs, None)) is None:
            deleted.append(old)
        else:
            kept[heir] = _replacing(kept[heir], old, "merged")
    return kept + deleted


def _replacing(new: Decision, old: Decision, cause: str) -> Decision:
    if old.id:
        return new._replace(cause=cause, replaces=(*new.replaces, old.id))
    return new._replace(cause=cause, replaced_texts=(*new.replaced_texts, old.before or ""))
