"""How much memobs can take: writes a second, disk, the host's memory, and reads over a long history."""

from __future__ import annotations

import argparse
import itertools
import os
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import memobs
from benchmarks import history
from benchmarks.overhead import python
from benchmarks.workload import Memory, Workload
from memobs.core import clock
from memobs.core.events import Hit, Inventory, Origin
from memobs.export.prometheus import Collector, exposition
from memobs.files.config_file import Config
from memobs.health import curves
from memobs.store import open_database
from memobs.store.read import rollups
from memobs.store.schema.measures import Measure

_BACKLOG = 20_000


def write(path: str, count: int, tick: Callable[[int], None] = lambda n: None) -> float:
    """Record *count* traces as fast as the writer takes them, and give the traces stored a second."""
    memobs.configure(db=path)
    memory = Memory(Workload(owners=300))
    search, began = memobs.recall(memory.search), time.perf_counter()
    for n in range(1, count + 1):
        search(*memory.turn(n)[:2])
        if n % _BACKLOG == 0 or n == count:
            if not memobs.flush(600):
                raise SystemExit("events were lost")
            tick(n)
    rate = count / (time.perf_counter() - began)
    memobs.shutdown()
    return rate


def beside_a_busy_thread(path: str, count: int) -> float:
    stop = threading.Event()

    def spin() -> None:
        while not stop.is_set():
            sum(n * n for n in range(1000))

    threading.Thread(target=spin).start()
    try:
        return write(path, count)
    finally:
        stop.set()


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def with_entries(size: int, folder: str) -> str:
    """A history of *size* traces, topped up to as many entries."""
    path = f"{folder}/{size}.db"
    Path(path).write_bytes(history.build(size).read_bytes())
    with open_database(path) as db:
        missing = size - curves.entries(rollups.totals(db)["default"])
    hits = (Hit(f"listed-{n}", f"listed memory number {n}", f"user-{n % 2000}") for n in range(missing))
    while page := tuple(itertools.islice(hits, 50_000)):
        history.record(path, [Inventory(Origin(clock.now()), page, complete=False)])
    return path


def seconds(action: Callable[[], object]) -> float:
    def once() -> float:
        began = time.perf_counter()
        action()
        return time.perf_counter() - began

    return median(once() for _ in range(7))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1_000_000, help="events, traces and entries")
    size = parser.parse_args().size
    with tempfile.TemporaryDirectory() as folder:
        memory: list[float] = []
        rate = write(f"{folder}/a.db", size, lambda n: memory.append(resident_megabytes()))
        with open_database(f"{folder}/a.db") as db:
            stored = rollups.totals(db)["default"].of(Measure.TRACES)
        tenth = max(1, len(memory) // 10)
        print("| | Measured |\n|---|---|")
        print(f"| Sustained writes, {stored:,.0f} traces | {rate:,.0f}/s |")
        print(f"| Beside a CPU-bound thread | {beside_a_busy_thread(f'{folder}/b.db', size // 25):,.0f}/s |")
        disk = os.path.getsize(f"{folder}/a.db") / stored
        print(f"| Disk, texts and indexes included | {disk:,.0f} B a trace |")
        early, late = max(memory[:tenth]), max(memory[-tenth:])
        print(f"| Peak resident memory, first and last tenth | {early:.0f} MB, {late:.0f} MB |", flush=True)

        paths = [with_entries(size // 10, folder), with_entries(size, folder)]
        for title, action in {
            "A scrape": lambda path: exposition(Collector(path, Config()).collect()),
            "`memobs status`": lambda path: python("-m", "memobs", "status", "--db", path),
        }.items():
            small, large = (seconds(lambda path=path, action=action: action(path)) for path in paths)
            print(
                f"| {title}, at {size:,} traces and entries | "
                f"{large * 1000:,.0f} ms, {large / small:.2f}× a tenth of that |"
            )


if __name__ == "__main__":
    main()
