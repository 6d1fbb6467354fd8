"""Storing a run as it goes, so that an interruption loses nothing that was paid for."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any

from memobs.core import clock, settings
from memobs.gates.hashing import short_hash
from memobs.records.scrubber import Scrubber
from memobs.store import Database, TaskResult, TaskRun, system_meant, task_runs
from memobs.tasks.judges import Judge
from memobs.tasks.runs import SuiteRun
from memobs.tasks.scenarios import Question, Scenario, Suite


class VerdictCache:
    """Keeps the LLM judges' verdicts. Any thread may use it, but only the database's may call `save`."""

    def __init__(self, db: Database | None) -> None:
        self._db, self._digest = db, _scrubber(db).fingerprint
        self._known = task_runs.verdicts(db) if db else {}
        self._new: deque[str] = deque()

    def get(self, request: str) -> bool | None:
        return self._known.get(self._digest(request))

    def __setitem__(self, request: str, verdict: bool) -> None:
        digest = self._digest(request)
        self._known[digest] = verdict
        self._new.append(digest)

    def save(self) -> None:
        if self._db and (digests := [self._new.popleft() for _ in range(len(self._new))]):
            task_runs.save_verdicts(self._db, {digest: self._known[digest] for digest in digests})


class Journal:
    """Collects one run's results, and stores each as it comes if there is a database."""

    def __init__(
        self, db: Database | None, suite: Suite, judge: Judge, system: str | None, **setup: Any
    ) -> None:
        """*setup* is whatever else must be the same for a run to be resumed."""
        self._db, self._suite = db, suite
        self._scrubber = _scrubber(db)
        self._results: dict[str, TaskResult] = {}
        label, fingerprint, system = self._scrubber.label, suite.fingerprint, system_meant(db, system)
        self._about = TaskRun(
            run_id=os.urandom(8).hex(),
            system=label(system),
            suite=label(suite.name),
            fingerprint=fingerprint,
            setup=short_hash(system, suite.name, fingerprint, judge.name, judge.version, setup),
            judge=self._scrubber.name(judge.name),
            judge_version=judge.version,
            started_at=clock.now(),
            k=setup.get("k"),
            counter=setup.get("counter"),
        )

    def resume(self) -> int:
        """Continue the last run with this set-up, if it has work left. Gives how many questions are done."""
        last = self._db and task_runs.last_with_setup(self._db, self._about.setup)
        if not self._db or not last or (last.finished_at and not last.errors):
            return 0
        self._about = last
        stored = {r.question_id: r for r in task_runs.results(self._db, last.run_id) if not r.errored}
        for question in self._suite.questions:
            if result := stored.get(self._scrubber.name(question.id)):
                self._results[question.id] = result._replace(
                    question_id=question.id, category=question.category, question=question.text
                )
        return len(self._results)

    def waiting(self, scenario: Scenario) -> list[Question]:
        return [question for question in scenario.questions if question.id not in self._results]

    def start(self) -> None:
        if self._db:
            task_runs.save_run(self._db, self._about)

    def add(self, results: Sequence[TaskResult]) -> None:
        self._results |= {result.question_id: result for result in results}
        if self._db:
            task_runs.save_results(self._db, self._about.run_id, list(self._scrubbed(results)))

    def finish(self) -> SuiteRun:
        run = SuiteRun(self._about, [self._results[question.id] for question in self._suite.questions])
        totals: dict[str, Any] = run.summary.counts | run.summary.metrics
        about = run.about._replace(finished_at=clock.now(), **totals)
        return SuiteRun(task_runs.save_run(self._db, about) if self._db else about, run.results)

    def _scrubbed(self, results: Iterable[TaskResult]) -> Iterable[TaskResult]:
        scrubber = self._scrubber
        for result in results:
            yield result._replace(
                question_id=scrubber.name(result.question_id),
                owner=result.owner and scrubber.name(result.owner),
                category=scrubber.label(result.category),
                question=scrubber.text(result.question),
                prediction=scrubber.text(result.prediction),
                reason=scrubber.text(result.reason),
            )


def _scrubber(db: Database | None) -> Scrubber:
    return Scrubber(settings.current(), db.hash_key if db else b"")
