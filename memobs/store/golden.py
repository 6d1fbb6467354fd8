"""Storing and reading runs of golden sets."""

from __future__ import annotations

from typing import NamedTuple

from memobs.store.database import Database


class RunSummary(NamedTuple):
    run_id: str
    system: str
    set_name: str
    finished_at: int
    k: int
    cases: int
    scored: int
    errors: int
    hit_rate: float | None
    precision: float | None


_COLUMNS = ", ".join(RunSummary._fields)


def latest_runs(db: Database) -> list[RunSummary]:
    """The newest run that scored anything, of each set on each system."""
    rows = db.query(
        f"SELECT {_COLUMNS} FROM golden_runs WHERE (system, set_name, finished_at) IN ("
        "SELECT system, set_name, max(finished_at) FROM golden_runs WHERE scored > 0 "
        "GROUP BY system, set_name) ORDER BY system, set_name, run_id"
    )
    return list({(run.system, run.set_name): run for run in map(RunSummary._make, rows)}.values())


def runs_between(db: Database, system: str, start: int, end: int) -> list[RunSummary]:
    """A system's runs from *start* up to *end*, oldest first."""
    rows = db.query(
        f"SELECT {_COLUMNS} FROM golden_runs WHERE system = ? AND finished_at >= ? AND finished_at < ? "
        "ORDER BY finished_at, run_id",
        [system, start, end],
    )
    return list(map(RunSummary._make, rows))
