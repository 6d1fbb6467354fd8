"""Golden runs as ``gen_ai.evaluation.result`` events: one for each case, and one for each mean."""

from __future__ import annotations

from collections.abc import Iterator

from opentelemetry.context import Context

from memobs.core import clock
from memobs.delivery.spans import environment, exporters
from memobs.delivery.spans.conventions import Attributes, present
from memobs.store import Database, RunSummary, StoredResult, golden_runs

_EVENT = "gen_ai.evaluation.result"
_MAX_AGE = clock.DAY
"""Older runs are not sent, so that setting an endpoint does not replay the whole history."""

_MEANS = ("hit_rate", "precision", "recall", "mrr", "ndcg", "forbidden_rate")
_BATCH = 100


def send_evaluations(db: Database, timeout: float | None = None) -> int:
    """Send the runs that no process has sent yet, and give their number."""
    sent = 0
    while run := golden_runs.claim_unsent(db, clock.now() - _MAX_AGE):
        try:
            _send(db, run, timeout)
        except exporters.PartlyRejectedError:
            raise
        except BaseException:
            golden_runs.release(db, run)
            raise
        sent += 1
    return sent


def _send(db: Database, run: RunSummary, timeout: float | None) -> None:
    api, sdk = (exporters.sdk_module(package, "logs") for package in ("opentelemetry", "opentelemetry.sdk"))
    resource = exporters.agent_resource(db.id)
    shared = {
        "gen_ai.memory.store.id": run.system,
        "memobs.golden.set": run.set_name,
        "memobs.golden.run.id": run.run_id,
        "memobs.golden.k": run.k,
    }
    records = [
        api.LogRecord(
            timestamp=run.finished_at * 1000,
            context=Context(),
            severity_number=api.SeverityNumber.INFO,
            event_name=_EVENT,
            attributes=present(shared | attributes),
        )
        for attributes in (*map(_case, golden_runs.results(db, run.run_id)), *_means(run))
    ]
    logs = [sdk.ReadableLogRecord(record, resource, exporters.SCOPE) for record in records]
    with exporters.Exporter("LOGS", timeout) as exporter:
        for start in range(0, len(logs), _BATCH):
            exporter.send(logs[start : start + _BATCH])


def _case(result: StoredResult) -> Attributes:
    attributes: Attributes = {
        "gen_ai.evaluation.name": "golden.case",
        "memobs.golden.case.id": result.case_id,
        "memobs.golden.category": result.category,
        "gen_ai.memory.query.text": result.query if environment.text_in_events() else None,
    }
    if result.error is not None:
        return attributes | {
            "error.type": "_OTHER"
        }  # A case that ended in an error has no score. Its message may quote a memory, so it is left out.
    return attributes | {
        "gen_ai.evaluation.score.value": float(result.passed),
        "gen_ai.evaluation.score.label": "pass" if result.passed else "fail",
        "memobs.golden.rank": result.rank,
        "memobs.golden.precision": result.precision,
        "memobs.golden.forbidden": result.forbidden,
    }


def _means(run: RunSummary) -> Iterator[Attributes]:
    for name in _MEANS:
        if (value := getattr(run, name)) is not None:
            yield {"gen_ai.evaluation.name": f"golden.{name}", "gen_ai.evaluation.score.value": value}
