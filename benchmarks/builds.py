"""What it takes to check a year with five builds a day: python -m benchmarks.builds"""

from __future__ import annotations

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

BUILDS_A_DAY = 5
EVENTS_AN_HOUR = 24
"""Enough that every build is judged."""


def history(days: int) -> Iterator[dict[str, object]]:
    chance, now = random.Random(1), time.time()
    for n in range(days * 24 * EVENTS_AN_HOUR, 0, -1):
        at, owner = now - n * 3600 / EVENTS_AN_HOUR, f"u{chance.randrange(500)}"
        event = {
            "at": at,
            "owner": owner,
            "turn": f"t{n}",
            "tags": {"build": f"b{at * BUILDS_A_DAY // 86_400:.0f}"},
        }
        if n % 3 == 0:
            yield event | {"type": "recall", "query": f"q{n}", "hits": [{"id": owner, "text": "a fact"}]}
        elif chance.random() < 0.6:
            yield event | {"type": "decision", "op": "NOOP", "cause": "duplicate"}
        else:
            yield event | {"type": "decision", "op": "ADD", "id": f"m{n}", "text": f"fact {n}"}


def cost(*arguments: object) -> tuple[float, int]:
    """Run a command, and give its seconds of CPU and its peak memory in MB."""
    child = subprocess.Popen(
        [sys.executable, "-m", "memobs", *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    _, status, used = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        raise SystemExit(f"memobs {arguments[0]} failed")
    return used.ru_utime + used.ru_stime, used.ru_maxrss >> 10


def main() -> None:
    print("| History | Builds | Checked | CPU | Peak memory |\n|---|---|---|---|---|")
    for days in (36, 365):
        builds = days * BUILDS_A_DAY
        with tempfile.TemporaryDirectory() as folder:
            events, db = Path(folder, "events.jsonl"), Path(folder, "memobs.db")
            with events.open("w") as file:
                file.writelines(json.dumps(event) + "\n" for event in history(days))
            cost("import", events, "--db", db)
            for checked, options in (("Now", ()), ("All of it", ("--since", f"{days}d"))):
                seconds, megabytes = cost("check", "--db", db, *options)
                print(
                    f"| {days} days | {builds:,} | {checked} | {seconds:.1f} s | {megabytes} MB |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
