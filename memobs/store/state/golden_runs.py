"""Storing and reading runs of golden sets."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from memobs import clock
from memobs.store.engines.database import Database, Row
from memobs.store.write.erasure_filter import erased_among
from memobs.store.write.tally import OVERFLOW, Tally

MAX_SETS = 64
"""How many values the ``set`` label may take. Later sets share `OVERFLOW`, so series stay bounded."""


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
    recall: float | None = None
    mrr: float | None = None
    ndcg: float | None = None
    hit_rate_at_1: float | None = None
    forbidden_rate: float | None = None
    tokens: float | None = None
    latency: float | None = None
    counter: str | None = None
    fingerprint: str | None = None
    """Two runs' means are comparable only if this and *k* are the same."""


class StoredResult(NamedTuple):
    case_id: str
    fingerprint: str
    owner: str | None
    category: str | None
    query: str | None
    passed: bool
    hit: bool | None
    forbidden: bool
    rank: int | None
    returned: int
    precision: float | None
    recall: float | None
    ndcg: float | None
    tokens: int | None
    latency: float | None
    error: str | None


class Pair(NamedTuple):
    """One unchanged case, in an earlier run and a later one."""

    before: StoredResult
    after: StoredResult

    @property
    def flipped(self) -> bool:
        return self.before.passed != self.after.passed


_COLUMNS = ", ".join(RunSummary._fields)


def save_run(db: Database, run: RunSummary, results: Sequence[StoredResult]) -> RunSummary:
    """Store a run, and give it back under the labels that it was stored with."""
    with db.writing():
        tally = Tally(db)
        sets = {name for (name,) in db.query("SELECT DISTINCT set_name FROM golden_runs")}
        full = run.set_name not in sets and len(sets) >= MAX_SETS
        run = run._replace(
            system=tally.label("system", run.system), set_name=OVERFLOW if full else run.set_name
        )
        tally.save()
        db.insert("golden_runs", RunSummary._fields, [run])
        erased = erased_among(db, (result.owner for result in results))
        kept = [(run.run_id, *result) for result in results if result.owner not in erased]
        db.insert("golden_results", ("run_id", *StoredResult._fields), kept)
    return run


def latest_runs(db: Database) -> list[RunSummary]:
    """The newest run that scored anything, of each set on each system."""
    rows = db.query(
        f"SELECT {_COLUMNS} FROM golden_runs WHERE (system, set_name, finished_at) IN ("
        "SELECT system, set_name, max(finished_at) FROM golden_runs WHERE scored > 0 AND finished_at <= ? "
        "GROUP BY system, set_name) ORDER BY system, set_name, run_id",
        [clock.now() + clock.SKEW],
    )
    return list({(run.system, run.set_name): run for run in map(RunSummary._make, rows)}.values())


def last_complete_runs(db: Database) -> dict[tuple[str, str], int]:
    """When each set last ran with no error, by system and set."""
    rows = db.query(
        "SELECT system, set_name, max(finished_at) FROM golden_runs WHERE errors = 0 "
        "GROUP BY system, set_name ORDER BY system, set_name"
    )
    return {(system, set_name): at for system, set_name, at in rows}


def runs_between(db: Database, system: str, start: int, end: int) -> list[RunSummary]:
    """A system's runs from *start* up to *end*, oldest first."""
    where = "system = ? AND finished_at >= ? AND finished_at < ?"
    return _runs(db, f"{where} ORDER BY finished_at, run_id", [system, start, end])


def find_run(db: Database, run_id: str) -> RunSummary | None:
    return next(iter(_runs(db, "run_id = ?", [run_id])), None)


def previous_run(db: Database, run: RunSummary) -> RunSummary | None:
    """The last run of the same set before *run* in which the target answered at all."""
    where = "system = ? AND set_name = ? AND finished_at < ? AND errors < cases"
    order = "ORDER BY finished_at DESC, run_id DESC LIMIT 1"
    return next(iter(_runs(db, f"{where} {order}", [run.system, run.set_name, run.finished_at])), None)


def results(db: Database, run_id: str) -> list[StoredResult]:
    columns = ", ".join(StoredResult._fields)
    rows = db.query(f"SELECT {columns} FROM golden_results WHERE run_id = ? ORDER BY case_id", [run_id])
    # SQLite has no booleans, and gives 0 and 1.
    return [
        r._replace(
            passed=bool(r.passed), hit=None if r.hit is None else bool(r.hit), forbidden=bool(r.forbidden)
        )
        for r in map(StoredResult._make, rows)
    ]


def paired_results(db: Database, before: RunSummary, after: RunSummary) -> list[Pair]:
    """The cases that both runs answered and that were not edited in between."""
    earlier = {(r.case_id, r.fingerprint): r for r in results(db, before.run_id) if r.error is None}
    later = {(r.case_id, r.fingerprint): r for r in results(db, after.run_id) if r.error is None}
    return [Pair(earlier[key], result) for key, result in later.items() if key in earlier]


def _runs(db: Database, clause: str, parameters: Row) -> list[RunSummary]:
    rows = db.query(f"SELECT {_COLUMNS} FROM golden_runs WHERE {clause}", parameters)
    return list(map(RunSummary._make, rows))


class CategorySums(NamedTuple):
    category: str | None
    scored: int
    hits: int
    precision: float


def by_category(db: Database, run_id: str) -> list[CategorySums]:
    """Over the cases that are in the run's own means. The largest category is first."""
    rows = db.query(
        "SELECT category, count(*), sum(CASE WHEN hit THEN 1 ELSE 0 END), sum(precision) FROM golden_results "
        "WHERE run_id = ? AND hit IS NOT NULL GROUP BY category ORDER BY 2 DESC, coalesce(category, '')",
        [run_id],
    )
    return list(map(CategorySums._make, rows))


def claim_unsent(db: Database, since: int) -> RunSummary | None:
    """Take the oldest run that finished after *since* and that no process has taken."""
    with db.writing():
        run_id = db.value(
            "SELECT run_id FROM golden_runs WHERE finished_at > ? "
            "AND run_id NOT IN (SELECT run_id FROM exported_runs) ORDER BY finished_at LIMIT 1",
            [since],
        )
        if run_id is None:
            return None
        db.insert("exported_runs", ["run_id"], [[run_id]])
        return find_run(db, run_id)


def release(db: Database, run: RunSummary) -> None:
    """Give back a run that could not be sent."""
    with db.writing():
        db.delete("exported_runs", "run_id", [run.run_id])


def worsened_cases(db: Database, before: RunSummary, after: RunSummary) -> list[str]:
    """The ids of the cases whose precision fell, the largest fall first."""
    changes = sorted(
        ((later.precision or 0) - (earlier.precision or 0), later.case_id)
        for earlier, later in paired_results(db, before, after)
    )
    return [case for change, case in changes if change < 0]
