"""The records behind a finding's example ids."""

from __future__ import annotations

from typing import NamedTuple

from memobs.health.finding import Finding
from memobs.store import (
    Database,
    EntryDetails,
    Example,
    StoredDecision,
    StoredResult,
    StoredTrace,
    golden_runs,
    history,
    memories,
    turns,
)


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
