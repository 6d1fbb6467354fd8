"""Finding the turn, entry or write that an id names, whether a user typed it or a finding cites it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from memobs.core.errors import MemobsError
from memobs.store import (
    Database,
    EntryDetails,
    Example,
    StoredDecision,
    StoredResult,
    StoredTrace,
    StoredTurn,
    golden_runs,
    history,
    memories,
    stored_name,
    turns,
)

if TYPE_CHECKING:
    from memobs.health.finding import Finding

_NAMESAKES = 50


class NotFoundError(MemobsError):
    """The database holds no such thing."""


def turn(db: Database, id: str, owner: str | None = None) -> StoredTurn:
    found, stored_owner = turns.find(db, stored_name(db, id) or ""), stored_name(db, owner)
    if found and stored_owner:
        found = (
            found.of_owner(stored_owner)
            if not found.owners or any(e.owner == stored_owner for e in found.events)
            else None
        )
    if found is None:
        raise NotFoundError(f"there is no turn {id!r:.220}{_of(owner)}; `memobs turns` lists them")
    return found


def namesakes(
    db: Database, id: str, owner: str | None = None, system: str | None = None
) -> list[EntryDetails]:
    """The entries with this id. There is at least one, and more if owners or systems use the same ids."""
    found = memories.named(db, stored_name(db, id) or "", stored_name(db, owner), system, _NAMESAKES)
    if not found:
        raise NotFoundError(f"there is no memory {id!r:.220}{_of(owner)}; `memobs memories` lists them")
    return found


def write(db: Database, id: str, at: int | None = None) -> StoredDecision:
    found = history.find_decision(db, stored_name(db, id) or "", at)
    if found is None:
        raise NotFoundError(f"there is no write {id!r:.220}; `memobs why memory ID` shows those of a memory")
    return found


class Evidence(NamedTuple):
    """Whichever records an example's ids lead to."""

    example: Example
    write: StoredDecision | None
    trace: StoredTrace | None
    memory: EntryDetails | None
    case: StoredResult | None = None
    run: str | None = None


def evidence_of(db: Database, finding: Finding) -> list[Evidence]:
    run = finding.numbers.get("run")
    cases = {result.case_id: result for result in golden_runs.results(db, run)} if run else {}
    return [
        _resolved(db, finding.system, example)._replace(case=cases.get(example.case or ""), run=run)
        for example in finding.examples
    ]


def _resolved(db: Database, system: str, example: Example) -> Evidence:
    write = trace = None
    if example.event and not example.turn:
        write = history.find_decision(db, example.event)
    if example.event and not write and (turn := turns.find(db, example.turn or example.event)):
        write = next((d for d in turn.decisions if d.event_id == example.event), None)
        trace = next((t for t in turn.traces if t.event_id == example.event), None)
        if not write and not trace:  # It is an outcome, which the turn's search may explain.
            trace = next(iter(turn.traces), None)

    memory = None
    if write:
        memory = memories.numbered(db, write.entry)
    elif trace and example.memory:
        memory = memories.numbered(db, next((h.entry for h in trace.hits if h.id == example.memory), None))
    elif example.memory:
        namesakes = memories.named(db, example.memory, None, system, 2)
        memory = namesakes[0] if len(namesakes) == 1 else None
    return Evidence(example, write, trace, memory)


def _of(owner: str | None) -> str:
    return f" of owner {owner!r:.220}" if owner else ""
