"""How many traces a second one agent stores on one core, and in how much memory, beside the last release.

python -m benchmarks.agent [--traces 60000]
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import sqlite3
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import memobs
from benchmarks.contender import megabytes
from benchmarks.stocked import LAST_RELEASE, ROOT, agent, checkout, stocked_by
from benchmarks.workload import HITS, WORKLOADS, Memory
from memobs.capture import outlet
from memobs.core.protocol import BATCH_HEADER, EVENTS_PATH, BatchHeader
from memobs.core.settings import load
from memobs.delivery.client import Client
from memobs.delivery.encoding import encode
from memobs.store import open_database

BATCH, SENDERS = 600, 4
"""Traces in a request: two seconds of one application's."""
TOTALS = """SELECT (SELECT sum(amount) FROM rollup_totals WHERE measure = 'traces'),
    (SELECT sum(recall_count) FROM memory_entries)"""
"""It is plain SQL, since opening the last release's database would upgrade it."""


def as_the_sdk_sends(memory: Memory, first: int) -> list[str]:
    search, add, events = memobs.recall(memory.search), memobs.decision(memory.add), []
    with outlet.diverted(events.append):
        for message, owner, writes in map(memory.turn, range(first, first + BATCH)):
            search(message, owner)
            if writes:
                add(message, owner)
    return list(map(encode, events))


def as_plain_lines(memory: Memory, first: int) -> list[str]:
    lines = []
    for message, owner, writes in map(memory.turn, range(first, first + BATCH)):
        about = {"at": time.time(), "owner": owner}
        lines.append(
            {"type": "recall", **about, "query": message, "hits": memory.search(message, owner)["results"]}
        )
        if writes:
            made = [
                {"op": "ADD", "id": r["id"], "text": r["memory"]}
                for r in memory.add(message, owner)["results"]
            ]
            lines.append({"type": "decision", **about, **(made or [{"op": "NOOP", "text": message}])[0]})
    return list(map(json.dumps, lines))


def measure(tree: Path, database: str, plain: bool, traces: int) -> tuple[float, str]:
    """Give the traces a second, and the peak memory in the first and the last fifth."""
    memory, make = Memory(WORKLOADS["ordinary"]), as_plain_lines if plain else as_the_sdk_sends
    bodies = ["\n".join(make(memory, first)).encode() for first in range(0, traces, BATCH)]
    with (
        tempfile.TemporaryDirectory() as folder,
        agent(shutil.copy(database, f"{folder}/a.db"), True, tree=tree) as (url, pid),
    ):
        os.sync()
        sizes = []

        def send(sender: int) -> None:
            client = Client(load(endpoint=url))
            for number, body in enumerate(bodies[sender::SENDERS], 1):
                headers = {} if plain else {BATCH_HEADER: str(BatchHeader(f"s{sender}", number))}
                assert not client.post(EVENTS_PATH, body, headers, "stored")["bad"]
                sizes.append(megabytes("VmRSS", pid))

        began = time.perf_counter()
        with ThreadPoolExecutor(SENDERS) as senders:
            list(senders.map(send, range(SENDERS)))
        rate = len(bodies) * BATCH / (time.perf_counter() - began)
        with closing(sqlite3.connect(f"{folder}/a.db")) as db:
            assert db.execute(TOTALS).fetchone() == (len(bodies) * BATCH, len(bodies) * BATCH * HITS)
    fifth = len(sizes) // 5
    return rate, f"{max(sizes[:fifth]):.0f} MB, {max(sizes[-fifth:]):.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--traces", type=int, default=60_000)
    parser.add_argument("--keep", help="A folder in which the stocked database is kept for the next run.")
    options = parser.parse_args()
    print(f"| Sent | Traces a second | With {LAST_RELEASE} | Memory, early and late | With {LAST_RELEASE} |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        release = checkout(LAST_RELEASE, folder)
        database = stocked_by(release, options.keep or folder, WORKLOADS["ordinary"])
        upgraded = shutil.copy(database, f"{folder}/upgraded.db")
        open_database(upgraded).close()  # Or else the agent would load Alembic, and keep its memory.
        for title, plain in (("By the SDK", False), ("As plain lines, with no batch header", True)):
            old, old_memory = measure(release, database, plain, options.traces)
            new, memory = measure(ROOT, upgraded, plain, options.traces)
            print(
                f"| {title} | {new:,.0f} ({new / old:.2f}×) | {old:,.0f} | {memory} | {old_memory} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
