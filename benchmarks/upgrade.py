"""What an upgrade from a release changes, and how long it holds up an application.

python -m benchmarks.upgrade [--release 7d4bf00] [--traces 1000000]

The release's own code, taken from git, records its demo on SQLite and on PostgreSQL and prunes half of it.
"""

from __future__ import annotations

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import memobs
from tests.support import ROOT
from tests.support.postgres import PostgresServer

RECORD = """
import sys
from datetime import UTC, datetime
from memobs.demo.run import run
from memobs.demo.story import Story
list(run(Story(datetime.now(UTC).replace(minute=0, second=0, microsecond=0)), sys.argv[1]))
"""
QUESTIONS = ("status", "check --since 60d", "why turn c10-2", "why turn c2000-3", "why memory m900")


def run(tree: Path, db: str, *arguments: str) -> str:
    env = os.environ | {"PYTHONPATH": str(tree), "MEMOBS_DB": db, "MEMOBS_SCAN_JUDGE": "words"}
    done = subprocess.run([sys.executable, *arguments], env=env, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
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


def slowest_call(db: str) -> tuple[float, float]:
    """Record for as long as the writer is busy. Give the longest call, and the time until all is stored."""
    memobs.configure(db=db)
    began, longest = time.perf_counter(), 0.0
    for _ in range(3_000):
        start = time.perf_counter()
        memobs.record_recall("tea", [{"id": "m1", "text": "Likes tea"}], owner="ana")
        time.sleep(0.001)
        longest = max(longest, time.perf_counter() - start - 0.001)
    assert memobs.flush(600)
    memobs.shutdown()
    return longest, time.perf_counter() - began


def multiply(db: str, traces: int) -> None:
    with closing(sqlite3.connect(db)) as connection, connection:
        names = ", ".join(
            row[1] for row in connection.execute("PRAGMA table_info(assemble_traces)") if not row[5]
        )
        while (
            lacking := traces - connection.execute("SELECT count(*) FROM assemble_traces").fetchone()[0]
        ) > 0:
            connection.execute(
                f"INSERT INTO assemble_traces ({names}) SELECT {names} FROM assemble_traces LIMIT {lacking}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", default="7d4bf00")
    parser.add_argument("--traces", type=int, default=1_000_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, PostgresServer() as server:
        os.chdir(folder)
        old, large = Path(folder, "release"), f"{folder}/large.db"
        subprocess.run(
            ["git", "-C", ROOT, "archive", "-o", f"{old}.tar", "--prefix=release/", options.release],
            check=True,
        )
        subprocess.run(["tar", "xf", f"{old}.tar"], check=True)
        for name, db in (("SQLite", f"{folder}/memobs.db"), ("PostgreSQL", server.new_database())):
            os.environ["MEMOBS_ARCHIVE"] = f"{folder}/archive-{name}"
            run(old, db, "-c", RECORD, db)
            if name == "SQLite":
                with closing(sqlite3.connect(db)) as connection:
                    connection.execute("VACUUM INTO ?", [large])
            print(name, run(old, db, "-m", "memobs", "prune", "--older-than", "21d"))
            print("\n".join(differences(answers(old, db), answers(ROOT, db))))
        multiply(large, options.traces)
        for state in ("upgrading", "upgraded"):
            longest, stored = slowest_call(large)
            print(f"{state}: the longest call took {longest * 1000:.0f} ms; all was stored in {stored:.1f} s")


if __name__ == "__main__":
    main()
