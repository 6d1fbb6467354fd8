"""Storing and reading runs of task scenarios."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from memobs.store.engines.database import Database, Row, replacing
from memobs.store.write.erasure_filter import erased_among
from memobs.store.write.tally import OVERFLOW, Tally

MAX_SUITES = 64
"""How many values the ``suite`` label may take. Later suites share `OVERFLOW`, so series stay bounded."""


class TaskRun(NamedTuple):
    run_id: str
    system: str
    suite: str
    fingerprint: str
    """Two runs' means are comparable only if this and the judge are the same."""
    setup: str
    judge: str
    judge_version: str
    started_at: int
    finished_at: int | None = None
    k: int | None = None
    counter: str | None = None
    questions: int = 0
    judged: int = 0
    errors: int = 0
    success: float | None = None
    abstention: float | None = None
    f1: float | None = None
    fama: float | None = None
    tokens: float | None = None
    latency: float | None = None


class TaskResult(NamedTuple):
    question_id: str
    fingerprint: str
    owner: str | None
    category: str
    question: str | None
    prediction: str | None = None
    passed: bool | None = None
    reason: str | None = None
    stage: str | None = None
    abstained: bool | None = None
    f1: float | None = None
    fama: float | None = None
    tokens: int | None = None
    latency: float | None = None
    errored: bool = False


class CategoryMeans(NamedTuple):
    category: str
    questions: int
    success: float | None
    fama: float | None
    tokens: float | None
    latency: float | None


_COLUMNS = ", ".join(TaskRun._fields)


def save_run(db: Database, run: TaskRun) -> TaskRun:
    """Store a run or its new state, and give it back under the labels that it was stored with."""
    with db.writing():
        tally = Tally(db)
        suites = {name for (name,) in db.query("SELECT DISTINCT suite FROM task_runs")}
        full = run.suite not in suites and len(suites) >= MAX_SUITES
        run = run._replace(system=tally.label("system", run.system), suite=OVERFLOW if full else run.suite)
        tally.save()
        db.insert("task_runs", TaskRun._fields, [run], replacing(["run_id"], TaskRun._fields))
    return run


def save_results(db: Database, run_id: str, results: Sequence[TaskResult]) -> None:
    """A question that the run has already is overwritten."""
    columns = ("run_id", *TaskResult._fields)
    with db.writing():
        erased = erased_among(db, (result.owner for result in results))
        rows = [(run_id, *result) for result in results if result.owner not in erased]
        db.insert("task_results", columns, rows, replacing(columns[:2], columns))


def latest_runs(db: Database) -> list[TaskRun]:
    """The newest finished run that judged anything, of each suite on each system."""
    newest = (
        "(system, suite, finished_at) IN (SELECT system, suite, max(finished_at) FROM task_runs "
        "WHERE judged > 0 GROUP BY system, suite) ORDER BY system, suite, run_id"
    )
    return list({(run.system, run.suite): run for run in _runs(db, newest)}.values())


def runs_between(db: Database, system: str, start: int, end: int) -> list[TaskRun]:
    """A system's runs that finished from *start* up to *end*, oldest first."""
    where = "system = ? AND finished_at >= ? AND finished_at < ?"
    return _runs(db, f"{where} ORDER BY finished_at, run_id", [system, start, end])


def find_run(db: Database, run_id: str) -> TaskRun | None:
    return next(iter(_runs(db, "run_id = ?", [run_id])), None)


def last_with_setup(db: Database, setup: str) -> TaskRun | None:
    return next(iter(_runs(db, "setup = ? ORDER BY started_at DESC LIMIT 1", [setup])), None)


def results(db: Database, run_id: str) -> list[TaskResult]:
    columns = ", ".join(TaskResult._fields)
    rows = db.query(f"SELECT {columns} FROM task_results WHERE run_id = ? ORDER BY question_id", [run_id])
    return [
        r._replace(passed=_flag(r.passed), abstained=_flag(r.abstained), errored=bool(r.errored))
        for r in map(TaskResult._make, rows)
    ]


def by_category(db: Database, run_id: str) -> list[CategoryMeans]:
    rows = db.query(
        "SELECT category, count(*), avg(CASE WHEN passed THEN 1.0 WHEN NOT passed THEN 0.0 END), avg(fama), "
        "avg(tokens), avg(latency) FROM task_results WHERE run_id = ? GROUP BY category ORDER BY category",
        [run_id],
    )
    # PostgreSQL's mean of integers is a Decimal.
    return [
        CategoryMeans(name, count, *(None if mean is None else float(mean) for mean in means))
        for name, count, *means in rows
    ]


def failures_by_stage(db: Database, run_id: str) -> dict[str, int]:
    where = "run_id = ? AND stage IS NOT NULL"
    return dict(db.query(f"SELECT stage, count(*) FROM task_results WHERE {where} GROUP BY stage", [run_id]))


def verdicts(db: Database) -> dict[str, bool]:
    return {digest: bool(said) for digest, said in db.query("SELECT digest, verdict FROM judge_verdicts")}


def save_verdicts(db: Database, new: Mapping[str, bool]) -> None:
    with db.writing():
        db.insert("judge_verdicts", ("digest", "verdict"), list(new.items()), "ON CONFLICT DO NOTHING")


def _runs(db: Database, clause: str, parameters: Row = ()) -> list[TaskRun]:
    return list(map(TaskRun._make, db.query(f"SELECT {_COLUMNS} FROM task_runs WHERE {clause}", parameters)))


def _flag(value: object) -> bool | None:
    """SQLite has no booleans, and gives 0 and 1."""
    return None if value is None else bool(value)
