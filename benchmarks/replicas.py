"""What replicas of the agent can and cannot do side by side: ``python -m benchmarks.replicas``.

The traffic is the ordinary workload, all of one system. PostgreSQL is started here with its default
settings, and shares the machine.
"""

from __future__ import annotations

import argparse
import gc
import glob
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg

from benchmarks.agent import BATCH, TOTALS, as_the_sdk_sends
from benchmarks.stocked import LAST_RELEASE, ROOT, agent, checkout, stocked_by
from benchmarks.workload import HITS, WORKLOADS, Memory
from memobs.core import pacing
from memobs.core.errors import StoreError
from memobs.core.protocol import BATCH_HEADER, EVENTS_PATH, BatchHeader
from memobs.core.settings import Settings, load
from memobs.delivery.client import Client
from memobs.server.intake.from_request import Intake
from memobs.store import Writer, open_database, shipping
from tests.support.postgres import PostgresServer

_WARM_UP = 2


class Clock:
    """Adds up wall time, this process's CPU and the server's, by stage."""

    def __init__(self, server: PostgresServer) -> None:
        self.wall, self.own, self.server = Counter[str](), Counter[str](), Counter[str]()
        self._postmaster = server.pid()

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        before = time.perf_counter(), time.process_time(), self._server_cpu()
        yield
        after = time.perf_counter(), time.process_time(), self._server_cpu()
        for total, first, last in zip((self.wall, self.own, self.server), before, after, strict=True):
            total[name] += last - first

    def _server_cpu(self) -> float:
        ticks = 0
        for path in glob.glob("/proc/[0-9]*/stat"):
            try:
                fields = Path(path).read_text().rpartition(")")[2].split()
            except OSError:
                continue
            if self._postmaster == int(fields[1]):
                ticks += int(fields[11]) + int(fields[12])
            elif path == f"/proc/{self._postmaster}/stat":
                ticks += sum(map(int, fields[11:15]))  # With the children that have ended.
        return ticks / 100


def stages(server: PostgresServer, url: str, bodies: list[bytes], events: str) -> None:
    """Run each stage alone, on one thread. A request is folded as soon as it is accepted."""
    clock, intake = Clock(server), Intake(load(db=url))
    with open_database(url, create=True) as db:
        writer = Writer(db, Settings().max_hits)

        def run(bodies: list[bytes], first: int, clock: Clock) -> None:
            for number, body in enumerate(bodies, first):
                with clock.stage("Accepting"):
                    intake.store(body, BatchHeader("stages", number))
                with clock.stage("Folding"):
                    writer.drain()

        run(bodies[:_WARM_UP], 1, Clock(server))
        sum(shipping.ship_all(db, events))
        run(bodies[_WARM_UP:], 1 + _WARM_UP, clock)
        with clock.stage("Sending to ClickHouse, with its embedded engine's own work"):
            sum(shipping.ship_all(db, events))
    intake.close()
    each = 1e6 / BATCH / len(bodies[_WARM_UP:])
    print("| For each trace | Time | CPU of the replica | CPU of PostgreSQL |\n|---|---|---|---|")
    for name in clock.wall:
        figures = (f"{total[name] * each:,.0f} µs" for total in (clock.wall, clock.own, clock.server))
        print(f"| {name} | {' | '.join(figures)} |")
    print(flush=True)


def throughput(tree: Path, url: str, bodies: list[bytes], replicas: int, folder: str) -> float:
    """Traces a second, from the first request until the last is folded."""
    with ExitStack() as stack, psycopg.connect(url, autocommit=True) as db:
        clients = [
            Client(load(endpoint=stack.enter_context(agent(url, folder=folder, tree=tree))[0]))
            for _ in range(replicas)
        ]

        def send(sender: int) -> None:
            for number, body in enumerate(bodies[sender::replicas], 1):
                header = {BATCH_HEADER: str(BatchHeader(f"s{sender}", number))}
                if clients[sender].post(EVENTS_PATH, body, header, "stored")["bad"]:
                    raise StoreError("a line was refused")

        began = time.perf_counter()
        with ThreadPoolExecutor(replicas) as senders:
            list(senders.map(send, range(replicas)))
        while db.execute("SELECT 1 FROM inbox LIMIT 1").fetchone():
            time.sleep(0.05)
        seconds, sent = time.perf_counter() - began, len(bodies) * BATCH
        if db.execute(TOTALS).fetchone() != (sent, sent * HITS):
            raise SystemExit("the totals are not exact")
    return sent / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--traces", type=int, default=24_000)
    parser.add_argument("--replicas", type=int, nargs="*", default=[1, 2])
    parser.add_argument("--keep", help="A folder in which the stocked database is kept for the next run.")
    options = parser.parse_args()
    pacing.switch_off()  # As `memobs serve` does.
    gc.freeze()
    gc.set_threshold(200_000)
    memory = Memory(WORKLOADS["ordinary"])
    bodies = ["\n".join(as_the_sdk_sends(memory, n)).encode() for n in range(0, options.traces, BATCH)]
    with tempfile.TemporaryDirectory() as folder, PostgresServer(fsync=True) as server:
        template = server.new_database()
        release = checkout(LAST_RELEASE, folder)
        path = stocked_by(release, options.keep or folder, WORKLOADS["ordinary"])
        move = ["-m", "memobs", "migrate", "--db", path, "--to", template]
        subprocess.run([sys.executable, *move], cwd=release, check=True, stdout=subprocess.DEVNULL)

        def copy() -> str:
            return server.new_database(f"TEMPLATE {template.rpartition('/')[2]} STRATEGY FILE_COPY")

        stages(server, copy(), bodies, f"chdb://{folder}/events")
        print(f"| Replicas | Traces a second | With {LAST_RELEASE} |\n|---|---|---|")
        for replicas in options.replicas:
            old, new = (throughput(tree, copy(), bodies, replicas, folder) for tree in (release, ROOT))
            print(f"| {replicas} | {new:,.0f} ({new / old:.2f}×) | {old:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
