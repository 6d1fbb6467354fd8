"""Golden runs, task runs and write quality."""

from __future__ import annotations

from typing import NamedTuple

from memobs.evaluation.audit import Quality, quality
from memobs.explain.lookup import NotFoundError
from memobs.server.web.rendering import render
from memobs.server.web.request import Request
from memobs.store import Database, Pair, RunSummary, TaskRun
from memobs.store import golden_runs as golden
from memobs.store import task_runs as tasks

_RUNS_SHOWN = 15


class CaseChange(NamedTuple):
    """A golden run beside the one before it."""

    run: RunSummary
    previous: RunSummary | None
    broke: list[Pair]
    mended: list[Pair]


class Evaluations(NamedTuple):
    """The latest of each kind, for one system."""

    system: str
    golden: list[CaseChange]
    tasks: list[TaskRun]
    quality: Quality


def evaluations_of(db: Database, system: str, now: int) -> Evaluations:
    return Evaluations(
        system,
        [_change(db, run) for run in golden.latest_runs(db) if run.system == system],
        [run for run in tasks.latest_runs(db) if run.system == system],
        quality(db, system, 0, now),
    )


def listing(request: Request) -> str:
    db, end = request.db, request.now + 1
    systems = sorted({*request.systems, *(run.system for run in tasks.latest_runs(db))})
    return render(
        "evaluations.html",
        golden=_latest([run for name in systems for run in golden.runs_between(db, name, 0, end)], db),
        tasks=sorted(
            (run for name in systems for run in tasks.runs_between(db, name, 0, end)),
            key=lambda run: -(run.finished_at or 0),
        )[:_RUNS_SHOWN],
        qualities=[found for name in systems if (found := quality(db, name, 0, request.now)).estimate],
        several=len(systems) > 1,
    )


def golden_run(request: Request) -> str:
    run = golden.find_run(request.db, request.name("id") or "")
    if run is None:
        raise NotFoundError("there is no such golden run")
    failing = request.page_of(
        result for result in golden.results(request.db, run.run_id) if not result.passed
    )
    return render("golden.html", request=request, change=_change(request.db, run), page=failing)


def task_run(request: Request) -> str:
    db, run = request.db, tasks.find_run(request.db, request.name("id") or "")
    if run is None:
        raise NotFoundError("there is no such task run")
    return render(
        "task.html",
        request=request,
        run=run,
        categories=tasks.by_category(db, run.run_id),
        stages=sorted(tasks.failures_by_stage(db, run.run_id).items(), key=lambda item: -item[1]),
        page=request.page_of(result for result in tasks.results(db, run.run_id) if not result.passed),
    )


def _latest(runs: list[RunSummary], db: Database) -> list[CaseChange]:
    return [_change(db, run) for run in sorted(runs, key=lambda run: -run.finished_at)[:_RUNS_SHOWN]]


def _change(db: Database, run: RunSummary) -> CaseChange:
    previous = golden.previous_run(db, run)
    flipped = [pair for pair in golden.paired_results(db, previous, run) if pair.flipped] if previous else []
    return CaseChange(
        run, previous, [p for p in flipped if p.before.passed], [p for p in flipped if p.after.passed]
    )
