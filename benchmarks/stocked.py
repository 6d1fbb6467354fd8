"""A database that has a workload's memories already, and an agent that serves one."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import memobs
from benchmarks.workload import Memory, Workload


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


@contextmanager
def agent(path: str, on_one_core: bool = False, folder: str | None = None) -> Iterator[tuple[str, int]]:
    """Run ``memobs serve --ingest`` with no scans, and give its address and its process id."""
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
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            if on_one_core:
                os.sched_setaffinity(process.pid, {max(os.sched_getaffinity(0))})
            yield re.search(r"http://[\d.:]+", process.stdout.readline())[0], process.pid
        finally:
            process.terminate()
