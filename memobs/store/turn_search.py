"""Listing and searching live turns, newest first."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from heapq import merge
from itertools import islice
from typing import NamedTuple

from memobs.store import history
from memobs.store.database import Database
from memobs.store.needle import Needle
from memobs.store.sql import Sql
from memobs.store.turns import Outcome, Turn, live_turns

_TRACES, _DECISIONS, _OUTCOMES = "assemble_traces", "memory_decisions", "turn_outcomes"
_TEXTS = {_TRACES: ("query",), _DECISIONS: ("text_after", "text_before"), _OUTCOMES: ("answer",)}
_PAGE, _BATCH = 500, 50


class TurnFilter(NamedTuple):
    """Names are as they are stored."""

    owner: str | None = None
    system: str | None = None
    since: int | None = None
    until: int | None = None
    text: Needle | None = None
    """Part of a query, an answer or a write."""
    outcome: Outcome | None = None


class _Lead(NamedTuple):
    """An event whose turn may be wanted."""

    at: int
    pk: int
    turn: str | None


def search(db: Database, wanted: TurnFilter) -> Iterator[Turn]:
    """Lazily, so take as many as are needed, inside one `Database.reading`."""
    # Outcomes are the fewest rows, and alone are enough if nothing else narrows the search.
    decided = wanted.outcome in (Outcome.SUCCESS, Outcome.FAILURE)
    tables = [_OUTCOMES] if decided and not (wanted.text or wanted.owner or wanted.system) else _TEXTS
    leads = _first_of_each_turn(merge(*(_leads(db, table, wanted) for table in tables), key=lambda x: -x.at))
    while batch := list(islice(leads, _BATCH)):
        turns = {turn.id: turn for turn in live_turns(db, [lead.turn for lead in batch if lead.turn])}
        for lead in batch:
            turn = turns[lead.turn] if lead.turn else _lone_trace(db, lead.pk)
            turn = turn.of_owner(wanted.owner) if wanted.owner else turn
            if wanted.outcome in (None, turn.outcome):
                yield turn


def reach(db: Database, until: int | None, events: int) -> int | None:
    """How far back from *until* this many *events* of a table go. None is all the way."""
    before = Sql.all([Sql.given("occurred_at < ?", until)])
    order = "ORDER BY occurred_at DESC LIMIT 1 OFFSET ?"
    times = [
        db.value(f"SELECT occurred_at FROM {table} WHERE {before.text} {order}", [*before.parameters, events])
        for table in _TEXTS
    ]
    return max((at for at in times if at is not None), default=None)


def _leads(db: Database, table: str, wanted: TurnFilter) -> Iterator[_Lead]:
    needle, columns = wanted.text, _TEXTS[table] if wanted.text else ()
    conditions = [
        Sql.given("owner = ?", wanted.owner),
        Sql.given("system = ?", wanted.system),
        Sql.given("occurred_at >= ?", wanted.since),
        None if table == _TRACES else Sql("turn IS NOT NULL"),
        Sql.any(needle.may_be_in(db, column) for column in columns) if needle else None,
        _ended(wanted.outcome),
    ]
    earlier = Sql.given("occurred_at < ?", wanted.until)
    while True:
        where = Sql.all([earlier, *conditions])
        rows = db.query(
            f"SELECT {', '.join(('occurred_at', 'pk', 'turn', *columns))} FROM {table} e WHERE {where.text} "
            f"ORDER BY occurred_at DESC, pk DESC LIMIT {_PAGE}",
            where.parameters,
        )
        yield from (_Lead(*row[:3]) for row in rows if not needle or needle.found_in(*row[3:]))
        if len(rows) < _PAGE:
            return
        at, pk, *_ = rows[-1]
        earlier = Sql("occurred_at <= ? AND (occurred_at < ? OR pk < ?)", at, at, pk)


def _ended(outcome: Outcome | None) -> Sql | None:
    if outcome in (None, Outcome.UNKNOWN):
        return None
    ended = f"EXISTS (SELECT 1 FROM {_OUTCOMES} o WHERE o.turn = e.turn AND o.success = ?)"
    return Sql(ended, outcome == Outcome.SUCCESS)


def _first_of_each_turn(leads: Iterable[_Lead]) -> Iterator[_Lead]:
    seen = set()
    for lead in leads:
        if lead.turn is None or lead.turn not in seen:
            seen.add(lead.turn)
            yield lead


def _lone_trace(db: Database, pk: int) -> Turn:
    traces = history.traces(db, "WHERE pk = ?", [pk])
    return Turn(traces[0].event_id, traces, [], [])
