"""Counting the problems that scans find in entries, and ending them as soon as an entry changes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from memobs.store.engines.database import Database
from memobs.store.schema.entry import Entry
from memobs.store.schema.measures import Measure
from memobs.store.write.duplicates import Wording, wording_of
from memobs.store.write.tally import Tally

_LEVELS = {
    "duplicate": (Measure.COPIES, "reworded"),
    "contradiction": (Measure.OUTDATED, ""),
    "junk": (Measure.JUNK, ""),
}
_KEY = "entry = ? AND type = ? AND since = ?"


class ProblemRow(NamedTuple):
    """A row of ``entry_problems``, which describes the fields."""

    entry: int
    type: str
    since: int
    system: str
    owner: str
    version: int
    other: int | None
    ordered: bool
    judge: str
    until: int | None = None

    def add_to(self, tally: Tally, at: int, step: int) -> None:
        measure, labels = _LEVELS[self.type]
        tally.add(self.system, measure, at, labels, step)


def end_problems(db: Database, tally: Tally, changed: Mapping[Entry, Wording | None]) -> None:
    """End the problems of entries that were removed or reworded. *changed* has their old wordings."""
    times = {
        entry.pk: entry.removed_at or entry.text_at or entry.live_since
        for entry, before in changed.items()
        if before and before[:3] != (wording_of(entry) or ())[:3]
    }
    end_problems_at(db, tally, times)


def end_problems_at(db: Database, tally: Tally, times: Mapping[int, int]) -> None:
    """End every open problem that involves one of these entries, at the time given for it."""
    keys, join = [(pk,) for pk in times], "CROSS JOIN entry_problems WHERE {} = k0 AND until IS NULL".format
    rows = [row for side in ("entry", "other") for row in db.select_for(keys, ProblemRow._fields, join(side))]
    for row in set(map(ProblemRow._make, rows)):
        until = max(
            row.since, min(times[pk] for pk in (row.entry, row.other) if pk is not None and pk in times)
        )
        end_problem(db, tally, row, until)


def end_problem(db: Database, tally: Tally, row: ProblemRow, until: int) -> None:
    """One that ends as it began never was, and leaves no row."""
    row.add_to(tally, until, -1)
    if until == row.since:
        db.execute(f"DELETE FROM entry_problems WHERE {_KEY}", row[:3])
    else:
        db.execute(f"UPDATE entry_problems SET until = ? WHERE {_KEY}", [until, *row[:3]])
