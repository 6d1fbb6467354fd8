"""Storing a golden run. The hit-rate curve is drawn from the stored runs."""

from __future__ import annotations

import json
import os

from memobs.core import clock, settings
from memobs.core.events import DEFAULT_SYSTEM
from memobs.golden.runner import CaseResult, Scores, SetRun
from memobs.records.scrubber import Scrubber
from memobs.store import Database, RunSummary, StoredResult, golden_runs
from memobs.text.display import shorten

_MOST, _LONGEST = 10, 200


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
        expected=json.dumps(
            [*filter(None, (_brief(text, scrubber) for text in case.expected_text[:_MOST]))]
            or [*map(scrubber.name, case.expected[:_MOST])]
        ),
        hits=None if result.passed and result.rank == 1 else json.dumps(_hits(result, scrubber)),
    )


def _hits(result: CaseResult, scrubber: Scrubber) -> list[list[object]]:
    """Another owner's entry is not named, since erasing that owner would not reach it here."""
    return [
        [rank, hit.id and scrubber.name(hit.id), _brief(hit.text, scrubber), relevant, forbidden]
        if hit.owner in (None, result.case.owner)
        else [rank, None, None, relevant, forbidden]
        for rank, hit, relevant, forbidden in result.returned[:_MOST]
    ]


def _brief(text: str | None, scrubber: Scrubber) -> str | None:
    kept = scrubber.text(text)
    return kept and shorten(kept, _LONGEST)
