"""Pushing metrics and evaluation events to a collector. The standard ``OTEL_*`` variables set this up."""

from __future__ import annotations

from memobs.core.clock import SECOND
from memobs.delivery.spans import environment
from memobs.files.config_file import Config
from memobs.server.scheduler import Job
from memobs.store import Database


def jobs(config: Config) -> list[Job]:
    def metrics(db: Database) -> None:
        from memobs.export.otlp.metrics import send_metrics

        send_metrics(db, config)

    def evaluations(db: Database) -> None:
        from memobs.export.otlp.evaluations import send_evaluations

        send_evaluations(db)

    found, every = [], round(environment.interval() * SECOND)
    if environment.exports("METRICS"):
        found.append(Job("otlp_metrics", every, metrics))
    if environment.exports("LOGS"):
        found.append(Job("otlp_evaluations", every, evaluations))
    return found
