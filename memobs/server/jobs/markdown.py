"""Watching folders of Markdown memory: the ``[markdown]`` sections."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from memobs.core import settings
from memobs.core.clock import SECOND
from memobs.core.errors import MemobsError
from memobs.files.config_file import Config, Duration, Section
from memobs.server.scheduler import Job
from memobs.server.watching.watcher import Watcher

Name = Annotated[str, Field(min_length=1, max_length=60)]


class WatchedFolder(Section):
    path: Annotated[str, Field(min_length=1)]
    system: Name = "markdown"
    owner: Name | None = None
    every: Annotated[Duration, Field(ge=SECOND)] = 10 * SECOND


def jobs(config: Config) -> list[Job]:
    folders = config.sections("markdown", WatchedFolder)
    if len({folder.system for folder in folders}) < len(folders):
        raise MemobsError(f"{config.path}: markdown: two have the same system; give each its own")
    for folder in folders:
        if not config.resolve(folder.path).is_dir():
            raise MemobsError(f"{config.path}: markdown.path: {config.resolve(folder.path)} is not a folder")
    return [
        Job(
            f"markdown:{f.system}",
            f.every,
            Watcher(config.resolve(f.path), f.system, f.owner, settings.current()).look,
        )
        for f in folders
    ]
