"""Running golden sets on a schedule, which is what makes the hit-rate curve.

Each run is a separate process. It therefore imports the current code of the target, and a target that hangs,
crashes or leaks cannot harm the server.
"""

from __future__ import annotations

import json
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import Field

from memobs.clock import HOUR, SECOND
from memobs.config_file import Config, Duration, Section
from memobs.errors import MemobsError
from memobs.evaluation.common import defaults
from memobs.evaluation.golden.set_file import SetFile
from memobs.server.child import failure_of_child, run_module
from memobs.server.scheduler import Job
from memobs.store import Database


class ScheduledSet(Section):
    """Each key but ``set`` and ``every`` is the option of ``memobs golden run`` with that name."""

    set: str
    every: Annotated[Duration, Field(ge=SECOND)] = HOUR
    target: str
    k: Annotated[int, Field(ge=1, le=defaults.MAX_K)] = defaults.DEFAULT_K
    system: str | None = None
    timeout: Annotated[float, Field(gt=0, le=defaults.MAX_TIMEOUT)] = defaults.DEFAULT_TIMEOUT
    concurrency: Annotated[int, Field(ge=1, le=defaults.MAX_CONCURRENCY)] = 1
    encoding: str | None = None
    sheet: str | None = None


def jobs(config: Config) -> list[Job]:
    found: dict[str, Job] = {}
    for entry in config.sections("golden", ScheduledSet):
        file = SetFile(config.resolve(entry.set).absolute(), entry.encoding, entry.sheet)
        name = ":".join(filter(None, ["golden", entry.system, file.read().name]))
        if name in found:
            raise MemobsError(f"{config.path}: two golden sets of one system are named {file.path.stem}")
        found[name] = Job(name, entry.every, partial(_run, entry, file, config.path.absolute().parent))
    return list(found.values())


def _run(entry: ScheduledSet, file: SetFile, folder: Path, db: Database) -> None:
    options = entry.model_dump(exclude={"set", "every"}, exclude_none=True)
    command = ["memobs", "golden", "run", str(file.path), "--json"]
    command += [f"--{name}={value}" for name, value in options.items()]
    # Allow time to start, and for one search and one listing in each case.
    limit = defaults.SET_UP_TIMEOUT + 2 * entry.timeout * len(file.read().cases)
    done = run_module(command, db, folder, min(limit, defaults.MAX_TIMEOUT))
    if done.returncode:
        with suppress(ValueError):
            if failures := json.loads(done.stdout)["failures"]:
                raise MemobsError(" ".join(failures))
        raise failure_of_child(done)
