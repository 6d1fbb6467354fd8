"""An hourly job that stores when open findings began, so long ones keep their baseline. It is always on."""

from __future__ import annotations

from memobs.core import clock
from memobs.files.config_file import Config
from memobs.health import findings
from memobs.health.thresholds import Thresholds
from memobs.server.scheduler import Job


def jobs(config: Config) -> list[Job]:
    Thresholds(config)  # Refuse a bad threshold at start-up, and not at every scrape.
    return [Job("checks", clock.HOUR, lambda db: findings.save_open(db, config, clock.now()))]
