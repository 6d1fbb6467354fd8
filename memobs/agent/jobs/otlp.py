"""Pushing metrics and evaluation events to a collector. The standard ``OTEL_*`` variables set this up."""

from __future__ import annotations

import os

from memobs.agent.scheduler import Job
from memobs.clock import MINUTE, SECOND
from memobs.config import Config
from memobs.errors import MemobsError
from memobs.export.otlp import environment
from memobs.store import Database

_INTERVAL = "OTEL_METRIC_EXPORT_INTERVAL"


def jobs(config: Config) -> list[Job]:
    def metrics(db: Database) -> None:
        from memobs.export.otlp.metrics import send_metrics

        send_metrics(db, config)

    def evaluations(db: Database) -> None:
        from memobs.export.otlp.evaluations import send_evaluations

        send_evaluations(db)

    found = []
    if environment.exports("METRICS"):
        environment.uses_grpc("METRICS")  # A misspelt protocol stops the start, and not each push.
        found.append(Job("otlp_metrics", _interval(), metrics))
    if environment.exports("LOGS"):
        environment.uses_grpc("LOGS")
        found.append(Job("otlp_evaluations", _interval(), evaluations))
    return found


def _interval() -> int:
    text = os.environ.get(_INTERVAL, "").strip()
    if not text:
        return MINUTE
    if not (text.isdecimal() and len(text) < 10 and int(text) > 0):
        raise MemobsError(f"{_INTERVAL} is {text!r:.40}; it must be a number of milliseconds, such as 60000")
    return int(text) * SECOND // 1000
