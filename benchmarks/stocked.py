"""A database that has a workload's memories already, and an agent that serves one."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import memobs
from benchmarks.workload import Memory, Workload

ROOT = Path(__file__).parents[1]
LAST_RELEASE = "1eaec19"


def stocked(folder: str, workload: Workload) -> str:
    """Give the path of the database, and make it if it is not there."""
    path = f"{folder}/stocked-{workload.owners}-{workload.length}.db"
    if os.path.exists(path):
        return path
    memobs.configure(db=path)
    entries = Memory(workload).everything()
    while some := list(islice(entries, 16_000)):
        memobs.record_inventory(some, complete=False)
        assert memobs.flush(600)
    memobs.shutdown()
    return path


def stocked_by(release: Path, folder: str, workload: Workload) -> str:
    """Like `stocked`, but written by the code of a *release*, so that every later one can open it."""
    os.makedirs(folder := f"{folder}/{release.name}", exist_ok=True)
    script = f"from benchmarks.stocked import *; print(stocked({folder!r}, {workload!r}))"
    env = os.environ | {"PYTHONPATH": str(ROOT)}  # After the release's own package, which is in its folder.
    return subprocess.check_output([sys.executable, "-c", script], cwd=release, env=env, text=True).strip()


def checkout(release: str, folder: str) -> Path:
    """Put the package as it was at a commit into a folder."""
    tree = Path(folder, release)
    tree.mkdir()
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", release, "memobs"])
    subprocess.run(["tar", "x", "-C", tree], input=archive, check=True)
    return tree


@contextmanager
def agent(
    path: str, on_one_core: bool = False, folder: str | None = None, tree: Path = ROOT
) -> Iterator[tuple[str, int]]:
    """Run the ``memobs serve --ingest`` of a *tree* with no scans, and give its address and process id."""
    config = f"{folder or os.path.dirname(path)}/memobs.toml"
    with open(config, "w") as file:
        file.write("[scan]\nenabled = false\n")
    command = [
        sys.executable,
        "-u",
        "-m",
        "memobs",
        "serve",
        "--ingest",
        "--port",
        "0",
        "--db",
        path,
        "--config",
        config,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=tree) as process:
        try:
            if on_one_core:
                os.sched_setaffinity(process.pid, {max(os.sched_getaffinity(0))})
            yield re.search(r"http://[\d.:]+", process.stdout.readline())[0], process.pid
        finally:
            process.terminate()
