"""The events of one turn, and single events, whether they are live or archived."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeAlias

from memobs.store import history
from memobs.store.archive import events as archived
from memobs.store.database import Database
from memobs.store.history import StoredDecision, StoredOutcome, StoredTrace, in_order
from memobs.store.sql import Sql

StoredEvent: TypeAlias = StoredTrace | StoredDecision | StoredOutcome


class Outcome(StrEnum):
    SUCCESS = "success"
    FAILURE = "failure"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Turn:
    """Each list is oldest first. A trace outside any turn is a turn of its own, named by its event id."""

    id: str
    traces: list[StoredTrace]
    decisions: list[StoredDecision]
    outcomes: list[StoredOutcome]

    @property
    def events(self) -> list[StoredEvent]:
        return [*self.traces, *self.decisions, *self.outcomes]

    @property
    def at(self) -> int:
        return min(event.occurred_at for event in self.events)

    @property
    def owners(self) -> list[str]:
        """Who asked; or, if no search names anyone, whom the rest of the turn names."""
        return _distinct(t.owner for t in self.traces) or _distinct(e.owner for e in self.events)

    @property
    def systems(self) -> list[str]:
        # An outcome recorded on the turn itself is filed under the default system, whichever was searched.
        return _distinct(event.system for event in self.traces or self.decisions or self.outcomes)

    @property
    def conversation(self) -> str | None:
        return next((event.conversation for event in self.events if event.conversation), None)

    @property
    def query(self) -> str | None:
        return next((trace.query for trace in self.traces if trace.query), None)

    @property
    def subject(self) -> str | None:
        """What it was about, in a list of turns."""
        return self.query or next((d.text_after for d in self.decisions if d.text_after), self.answer)

    @property
    def retrieved(self) -> int:
        return sum(trace.retrieved for trace in self.traces)

    @property
    def injected(self) -> int:
        return sum(trace.injected for trace in self.traces)

    @property
    def outcome(self) -> Outcome:
        """The last word, since feedback may come later and overrule the first."""
        told = [outcome.success for outcome in self.outcomes if outcome.success is not None]
        return Outcome.UNKNOWN if not told else Outcome.SUCCESS if told[-1] else Outcome.FAILURE

    @property
    def answer(self) -> str | None:
        return next((outcome.answer for outcome in reversed(self.outcomes) if outcome.answer), None)

    def of_owner(self, owner: str) -> Turn:
        """Without the events that name someone else."""
        theirs = (owner, None)
        return Turn(
            self.id,
            [trace for trace in self.traces if trace.owner in theirs],
            [decision for decision in self.decisions if decision.owner in theirs],
            [outcome for outcome in self.outcomes if outcome.owner in theirs],
        )


def find(db: Database, id: str) -> Turn | None:
    (live,), old = live_turns(db, [id]), archived.of_turn(db, id)
    turn = Turn(
        id,
        in_order(old.traces + live.traces),
        in_order(old.decisions + live.decisions),
        in_order(old.outcomes + live.outcomes),
    )
    if turn.events:
        return turn
    named = "event_id = ?"
    for trace in history.traces(db, f"WHERE {named} {history.LATEST}", [id]) or archived.traces(
        db, named, [id]
    ):
        return find(db, trace.turn) if trace.turn else Turn(id, [trace], [], [])
    return None


def live_turns(db: Database, ids: Sequence[str]) -> list[Turn]:
    turns, wanted = {id: Turn(id, [], [], []) for id in ids}, Sql.among("turn", ids)
    clause = f"WHERE {wanted.text}", wanted.parameters
    for trace in in_order(history.traces(db, *clause)):
        turns[str(trace.turn)].traces.append(trace)
    for decision in in_order(history.decisions(db, *clause)):
        turns[str(decision.turn)].decisions.append(decision)
    for outcome in in_order(history.outcomes(db, *clause)):
        turns[str(outcome.turn)].outcomes.append(outcome)
    return list(turns.values())


def _distinct(names: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, names)))
