"""Scrapes and alerts of `memobs serve` with many systems: ``python -m benchmarks.many_systems``.

Each system has six weeks of hourly traffic. An alert's age runs from the moment that a leak is stored to
the end of the first scrape that shows it, with one scrape a second.
"""

from __future__ import annotations

import argparse
import statistics
import tempfile
import time
from heapq import merge

from benchmarks import history
from memobs.core import clock
from memobs.core.events import Hit, Origin, Recall
from tests.support.servers import get, memobs_serve

_TRACES, _DAYS, _LEAKS = 3_000, 42, 3


def measure(systems: int, folder: str) -> tuple[list[float], list[float]]:
    path, events = f"{folder}/{systems}.db", list(history.events(_TRACES, clock.now(), _DAYS))
    streams = [
        [event._replace(origin=event.origin._replace(system=f"s{n}")) for event in events]
        for n in range(systems)
    ]
    history.record(path, merge(*streams, key=lambda event: event.origin.at))
    scrapes, ages = [], []
    with memobs_serve("--db", path) as address:
        get(f"http://{address}/metrics")  # The first one waits for the checks.
        for number in range(min(_LEAKS, systems)):
            origin = Origin(clock.now(), f"s{number}", "user-0", event_id=f"leak-{number}")
            history.record(path, [Recall(origin, "a query", (Hit("leaked", "a text", "user-1"),))])
            stored, wanted = (
                time.perf_counter(),
                ('check="cross_owner"', f'system="s{number}"', "firing{", "} 1.0"),
            )
            while len(ages) == number:
                time.sleep(1)
                began = time.perf_counter()
                lines = get(f"http://{address}/metrics").text.splitlines()
                scrapes.append(time.perf_counter() - began)
                if any(all(part in line for part in wanted) for line in lines):
                    ages.append(time.perf_counter() - stored)
    return scrapes, ages


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time scrapes and alerts at one system and at many.")
    parser.add_argument("--systems", type=int, default=50)
    with tempfile.TemporaryDirectory() as scratch:
        results = {count: measure(count, scratch) for count in (1, parser.parse_args().systems)}
    print("| Systems | Scrapes | Median | Slowest | Oldest alert |\n|--:|--:|--:|--:|--:|")
    for count, (times, waits) in results.items():
        figures = f"{statistics.median(times):.3f} s | {max(times):.3f} s | {max(waits):.0f} s"
        print(f"| {count} | {len(times)} | {figures} |")
