"""What each owner has been doing lately, by which their events are told from ordinary traffic."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, fields
from math import exp
from operator import attrgetter

from memobs.core.clock import DAY, HOUR
from memobs.store.engines.database import Database, replacing
from memobs.store.schema.measures import FOUNDING, NEW_FOR

_IN_TURN_FOR = HOUR
_UNIT = 1_000


@dataclass(slots=True, eq=False)
class Activity:
    """A row of ``owner_activity``, which describes the fields."""

    owner: str
    system: str
    first_seen_at: int
    decided_at: int | None = None
    turn_load: int = 0
    background_load: int = 0
    recalled_at: int | None = None
    top_version: int | None = None
    query_hash: int | None = None
    deleted_at: int | None = None
    deleted_count: int | None = None

    def has_just_recalled(self, at: int) -> bool:
        return self.recalled_at is not None and abs(at - self.recalled_at) <= _IN_TURN_FOR

    def decided(self, at: int, in_turn: bool) -> float:
        """Count a decision, and give the owner's load: about their number of such decisions in a day."""
        elapsed = at - (self.decided_at or at)
        if elapsed >= 0:
            fading, self.decided_at = exp(-elapsed / DAY), at
            self.turn_load = round(self.turn_load * fading)
            self.background_load = round(self.background_load * fading)
        weight = round(_UNIT * exp(min(0, elapsed) / DAY))
        if in_turn:
            self.turn_load += weight
        else:
            self.background_load += weight
        return (self.turn_load if in_turn else self.background_load) / _UNIT


_COLUMNS = [field.name for field in fields(Activity)]
_as_row = attrgetter(*_COLUMNS)


class Activities:
    """The table ``owner_activity``, within one transaction."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._stored: dict[tuple[str, str], tuple[object, ...]] = {}
        self._rows: dict[tuple[str, str], Activity | None] = {}
        self._changed: set[Activity] = set()
        self._undated: list[Activity] = []

    def load(self, keys: Iterable[tuple[str, str]]) -> None:
        """Fetch the rows of these owners and systems, in one statement."""
        wanted = list(set(keys) - self._rows.keys())
        self._rows.update(dict.fromkeys(wanted))
        join = "CROSS JOIN owner_activity WHERE owner = k0 AND system = k1"
        for row in self._db.select_for(wanted, _COLUMNS, join):
            self._rows[row[0], row[1]] = Activity(*row)
            self._stored[row[0], row[1]] = tuple(row)

    def find(self, owner: str, system: str) -> Activity | None:
        if (owner, system) not in self._rows:
            self.load([(owner, system)])
        return self._rows[owner, system]

    def of(self, owner: str | None, system: str, at: int) -> Activity:
        """Give the row of an owner who has an event at this time. It will be saved."""
        row = self.find(owner or "", system)
        if row is None:
            row = self._rows[owner or "", system] = Activity(owner or "", system, at)
            self._undated.append(row)
        row.first_seen_at = min(at, row.first_seen_at)
        self._changed.add(row)
        return row

    def is_newcomer(self, row: Activity, at: int) -> bool:
        founded = self.of(None, row.system, at).first_seen_at
        return row.first_seen_at > max(founded + FOUNDING, at - NEW_FOR)

    def date_by_entries(self) -> None:
        """Date the owners that were first seen in this transaction by their entries, which may be older."""
        rows = [row for row in self._undated if row.owner]
        born = "CASE WHEN written_at < first_seen_at THEN written_at ELSE first_seen_at END"
        oldest = f"(SELECT min({born}) FROM memory_entries WHERE owner = k1 AND system = k2)"
        keys = [(place, row.owner, row.system) for place, row in enumerate(rows)]
        for place, at in self._db.select_for(keys, ["k0", oldest]):
            rows[place].first_seen_at = min(rows[place].first_seen_at, at or rows[place].first_seen_at)
        self._undated.clear()

    def save(self) -> None:
        rows = sorted(row for row in map(_as_row, self._changed) if row != self._stored.get(row[:2]))
        for row in rows:
            self._stored[row[:2]] = row
        self._db.insert("owner_activity", _COLUMNS, rows, replacing(_COLUMNS[:2], _COLUMNS))
        self._changed.clear()
