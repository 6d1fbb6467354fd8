"""What the memory store holds, as far as the target or the recorded entries can tell."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from memobs.core import settings
from memobs.core.events import DEFAULT_SYSTEM, Hit
from memobs.golden.cases import Case, GoldenSet
from memobs.golden.runner import Runner, is_expected
from memobs.integrations import Partial
from memobs.integrations.hooks.results import MAX_ENTRIES
from memobs.records.scrubber import TRUNCATED, Scrubber
from memobs.store import Database, history
from memobs.targets.loading import fetch
from memobs.text.secrets import MASK


class OwnerEntries(NamedTuple):
    """One owner's entries."""

    live: Sequence[Hit]
    removed: Sequence[Hit] = ()
    complete: bool = True

    def has_expected(self, case: Case) -> bool | None:
        if any(is_expected(case, hit) for hit in self.live):
            return True
        legible = not case.expected_text or all(is_verbatim(hit.text) for hit in self.live)
        if (self.complete and legible) or any(is_expected(case, hit) for hit in self.removed):
            return False
        return None


@dataclass(frozen=True)
class StoreContents:
    source: str | None = None
    """``listing`` or ``database``. Sizes from different sources cannot be compared."""
    by_owner: dict[str | None, OwnerEntries] = field(default_factory=dict)
    problem: str | None = None

    def size(self, case: Case) -> int | None:
        return len(self.by_owner[case.owner].live) if case.owner in self.by_owner else None

    def has_expected(self, case: Case) -> bool | None:
        return self.by_owner[case.owner].has_expected(case) if case.owner in self.by_owner else None


def is_verbatim(text: str | None) -> bool:
    """Whether a stored text is all that the memory system has, with nothing redacted or cut off."""
    return text is not None and MASK not in text and TRUNCATED not in text


def read_contents(
    cases: Sequence[Case], runner: Runner | None, db: Database | None = None, system: str = DEFAULT_SYSTEM
) -> StoreContents:
    """Read each owner's entries: from the target if it can list them, and otherwise from the database.

    An owner with `MAX_ENTRIES` or more is left out, so their entries count as unknown.
    """
    owners = list(dict.fromkeys(case.owner for case in cases))
    found = {}
    if runner is not None and runner.target.listing is not None:
        for owner in owners:
            hits, error, _ = fetch(runner.caller, partial(runner.target.listing, owner), MAX_ENTRIES)
            if error is not None:
                return StoreContents(problem=f"listing the store failed: {error}")
            if len(hits) < MAX_ENTRIES and not isinstance(hits, Partial):
                found[owner] = OwnerEntries(hits)
        return StoreContents("listing", found)
    if db is not None:
        found = {owner: held for owner in owners if (held := recorded_entries(db, system, owner))}
    return StoreContents("database" if found else None, found)


def retired_cases(golden_set: GoldenSet, db: Database | None, system: str) -> set[str]:
    """The ids of generated cases whose entries have since been removed. A run leaves them out."""
    if db is None or not golden_set.generated:
        return set()
    held = read_contents(golden_set.cases, None, db, system).by_owner
    retired = {
        case.id
        for case in golden_set.cases
        if case.owner in held
        and any(is_expected(case, hit) for hit in held[case.owner].removed)
        and not held[case.owner].has_expected(case)
    }
    return retired if len(retired) < len(golden_set.cases) else set()


def recorded_entries(db: Database, system: str, owner: str | None) -> OwnerEntries | None:
    scrubber = Scrubber(settings.current(), db.hash_key)
    system, owner = scrubber.label(system), owner and scrubber.name(owner)
    entries = history.entries_open_to(db, system, owner, MAX_ENTRIES)
    if not 0 < len(entries) < MAX_ENTRIES:
        return None
    live, removed = ([Hit(e.id, e.text) for e in entries if e.live is alive] for alive in (True, False))
    return OwnerEntries(live, removed, history.was_listed(db, system, owner))
