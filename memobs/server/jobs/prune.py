"""Retention on a schedule: the ``[prune]`` section."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from memobs.core import clock, log
from memobs.files.config_file import Config, Duration, Section
from memobs.server.scheduler import Job
from memobs.store import Database


class Prune(Section):
    older_than: Duration
    every: Annotated[Duration, Field(gt=0)] = clock.DAY
    archive: str | None = None


def jobs(config: Config) -> list[Job]:
    section = config.section("prune", Prune)
    if section is None:
        return []
    folder = section.archive
    if folder and "://" not in folder:
        folder = str(config.resolve(folder).absolute())

    def run(db: Database) -> None:
        from memobs.store.admin import prune

        done = prune(db, clock.now() - section.older_than, folder)
        log.info("pruned", events=done.rows.total(), archive=done.folder)

    return [Job("prune", section.every, run)]
