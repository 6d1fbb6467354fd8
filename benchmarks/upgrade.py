"""What an upgrade from each release changes, and how long it holds up an application.

python -m benchmarks.upgrade [--release 1eaec19] [--traces 1000000]

The release's own code, taken from git, records its demo on SQLite and on PostgreSQL and prunes half of it.
A copy of the demo's database, with its traces repeated, is then upgraded by an application that is recording.
"""

from __future__ import annotations

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from sqlalchemy import inspect

from benchmarks.stocked import checkout
from tests.fixtures.answers import engine_for
from tests.support import ROOT
from tests.support.postgres import PostgresServer

RELEASES = ("7d4bf00", "1eaec19")
RECORD = """
import sys
from datetime import UTC, datetime
from memobs.demo.run import run
from memobs.demo.story import Story
list(run(Story(datetime.now(UTC).replace(minute=0, second=0, microsecond=0)), sys.argv[1]))
"""
# In a new process, so that it pays for importing the migrations as an application would. A pause after each
# call is timed with it, since the writer thread can also hold up the application between its calls.
APPLICATION = """
import json, threading, time, memobs
def recall():
    memobs.record_recall("tea", [{"id": "m1", "text": "Likes tea"}], owner="ana", system="upgrading")
def store_first():
    assert memobs.flush(3600)
    times["stored"] = time.perf_counter() - began
recall()
began, times = time.perf_counter(), {"calls": 1, "call": 0, "stall": 0}
(first := threading.Thread(target=store_first)).start()
while first.is_alive() or times["calls"] < 600:
    start = time.perf_counter()
    recall()
    times["call"] = max(times["call"], time.perf_counter() - start)
    time.sleep(0.005)
    times["stall"] = max(times["stall"], time.perf_counter() - start - 0.005)
    times["calls"] += 1
assert memobs.flush(3600)
print(json.dumps(times))
"""
QUESTIONS = ("status", "check --since 60d", "why turn c10-2", "why turn c2000-3", "why memory m900")


def run(tree: Path, db: str, *arguments: str) -> str:
    env = os.environ | {"PYTHONPATH": str(tree), "MEMOBS_DB": db, "MEMOBS_SCAN_JUDGE": "words"}
    env["XDG_STATE_HOME"] = os.path.abspath(f"state-{tree.name}")  # Not the user's own scans.
    done = subprocess.run([sys.executable, *arguments], env=env, capture_output=True, text=True)
    assert done.returncode in ((0, 1) if "check" in arguments else (0,)), done.stderr
    return done.stdout


def answers(tree: Path, db: str) -> dict[str, Any]:
    found = {each: json.loads(run(tree, db, "-m", "memobs", *each.split(), "--json")) for each in QUESTIONS}
    for report in found.values():
        for key in {"findings", "unjudged", "checks"} & report.keys():
            report[key] = {each["check"]: each for each in report[key]}
    counts = " UNION ALL ".join(f"SELECT '{v}', count(*) FROM {v}" for v in ("traces", "hits", "decisions"))
    return found | {"sql": run(tree, db, "-m", "memobs", "sql", counts)}


def differences(old: Any, new: Any, place: str = "") -> Iterator[str]:
    """New keys are no difference."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            yield from differences(old[key], new.get(key), f"{place}.{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for number, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{place}.{number}")
    elif old != new:
        yield f"{place[1:]}: {old!r:.90} -> {new!r:.90}"


def copy_of(db: str, server: PostgresServer) -> str:
    if "://" in db:
        return server.new_database(f"TEMPLATE {db.rpartition('/')[2]}")
    with closing(sqlite3.connect(db)) as connection:
        connection.execute("VACUUM INTO ?", [f"{db}.large"])
    return f"{db}.large"


def multiply(db: str, traces: int) -> None:
    with engine_for(db).begin() as connection:
        columns = inspect(connection).get_columns("assemble_traces")
        names = ", ".join(column["name"] for column in columns if column["name"] != "pk")
        execute = connection.exec_driver_sql
        while (lacking := traces - execute("SELECT count(*) FROM assemble_traces").scalar_one()) > 0:
            execute(
                f"INSERT INTO assemble_traces ({names}) SELECT {names} FROM assemble_traces LIMIT {lacking}"
            )


def time_an_application(db: str) -> None:
    """The second run, which has nothing to upgrade, is there to compare with."""
    upgrading, upgraded = (json.loads(run(ROOT, db, "-c", APPLICATION)) for _ in range(2))
    for key, what in (("call", "longest call"), ("stall", "longest stall"), ("stored", "first event stored")):
        print(
            f"{what}: {upgrading[key] * 1000:,.1f} ms while upgrading, {upgraded[key] * 1000:,.1f} ms "
            f"afterwards ({upgrading[key] / upgraded[key]:.1f}×)"
        )
    with engine_for(db).connect() as connection:
        counted = "SELECT count(*) FROM assemble_traces WHERE system = 'upgrading'"
        stored = connection.exec_driver_sql(counted).scalar_one()
    print(f"stored {stored:,} of {upgrading['calls'] + upgraded['calls']:,} recalls")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", action="append", help=f"default: {' and '.join(RELEASES)}")
    parser.add_argument("--traces", type=int, default=1_000_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, PostgresServer() as server:
        os.chdir(folder)
        for release in options.release or RELEASES:
            old = checkout(release, folder)
            for engine, db in (("SQLite", f"{folder}/{release}.db"), ("PostgreSQL", server.new_database())):
                print(f"\n{release} on {engine}", flush=True)
                os.environ["MEMOBS_ARCHIVE"] = f"{folder}/archive-{release}-{engine}"
                run(old, db, "-c", RECORD, db)
                large = copy_of(db, server)
                run(old, db, "-m", "memobs", "prune", "--older-than", "21d")
                print("\n".join(differences(answers(old, db), answers(ROOT, db))) or "the same answers")
                multiply(large, options.traces)
                time_an_application(large)


if __name__ == "__main__":
    main()
