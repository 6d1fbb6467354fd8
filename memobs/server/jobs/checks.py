"""Keeping the start of long findings, so that no incident outlasts its baseline. It needs no set-up."""

from __future__ import annotations

from memobs import clock
from memobs.config_file import Config
from memobs.health import findings
from memobs.health.thresholds import Thresholds
from memobs.server.scheduler import Job


def jobs(config: Config) -> list[Job]:
    Thresholds(config)  # A mistake in the file stops the agent at once, and not each scrape later.
    return [Job("checks", clock.HOUR, lambda db: findings.remember(db, config, clock.now()))]
