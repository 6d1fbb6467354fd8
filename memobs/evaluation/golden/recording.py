"""Storing a golden run. The hit-rate curve is drawn from the stored runs."""

from __future__ import annotations

import os

from memobs import clock, settings
from memobs.evaluation.golden.runs import CaseResult, SetRun
from memobs.evaluation.golden.scores import Scores
from memobs.events import DEFAULT_SYSTEM
from memobs.records.scrubber import Scrubber
from memobs.store import Database, RunSummary, StoredResult, golden_runs


def record(db: Database, run: SetRun, system: str = DEFAULT_SYSTEM, at: int | None = None) -> RunSummary:
    """Store *run* as having finished *at*, or now. Text obeys the same settings as live traffic's."""
    scrubber = Scrubber(settings.current(), db.hash_key)
    summary = RunSummary(
        run_id=os.urandom(8).hex(),
        system=scrubber.label(system),
        set_name=scrubber.label(run.golden_set.name),
        finished_at=clock.now() if at is None else at,
        k=run.k,
        cases=run.summary.total,
        scored=run.summary.scored,
        errors=run.summary.errors,
        fingerprint=run.golden_set.fingerprint,
        counter=scrubber.label(run.counter),
        **run.summary.metrics,
    )
    return golden_runs.save_run(db, summary, [_stored(result, scrubber) for result in run.results])


def _stored(result: CaseResult, scrubber: Scrubber) -> StoredResult:
    case = result.case
    scores = result.scores._asdict() if result.scores else dict.fromkeys(Scores._fields)
    return StoredResult(
        case_id=scrubber.name(case.id),
        fingerprint=scrubber.fingerprint(case.fingerprint)[:16],
        owner=case.owner and scrubber.name(case.owner),
        category=case.category and scrubber.label(case.category),
        query=scrubber.text(case.query),
        passed=result.passed,
        hit=None if result.scores is None else not result.missed,
        forbidden=result.forbidden,
        rank=result.rank,
        returned=len(result.returned),
        precision=scores["precision"],
        recall=scores["recall"],
        ndcg=scores["ndcg"],
        tokens=result.tokens,
        latency=result.latency,
        # The message may quote a memory, but the exception's type is safe to keep.
        error=result.error and (scrubber.text(result.error) or scrubber.name(result.error.partition(":")[0])),
    )
