"""What memobs costs its host, beside a bare OpenTelemetry span and Langfuse's ``@observe``."""

from __future__ import annotations

import argparse
import gzip
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import median

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.contender import WARM_UP
from benchmarks.stocked import agent, stocked
from benchmarks.workload import WORKLOADS
from memobs.store import open_database
from memobs.store.read import rollups
from memobs.store.schema.measures import Measure

CONTENDERS = {
    "OpenTelemetry span": "otel",
    "Langfuse `@observe`": "langfuse",
    "memobs, with an agent": "agent",
    "memobs, embedded": "memobs",
}
UNITS = {"p50": "µs", "p99": "µs", "cpu": "µs", "late": "ms", "memory": "MB"}
IMPORTS = {
    "memobs": "import memobs",
    "otel": "import opentelemetry.sdk.trace.export, opentelemetry.exporter.otlp.proto.http.trace_exporter",
}


class Sink(BaseHTTPRequestHandler):
    """Keeps what it is sent, and decodes it only once the contender has ended."""

    protocol_version = "HTTP/1.1"
    bodies: list[bytes] = []  # noqa: RUF012

    def do_POST(self) -> None:
        self.bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        pass

    @classmethod
    def take_span_count(cls) -> int:
        count = 0
        while cls.bodies:
            body = cls.bodies.pop()
            request = ExportTraceServiceRequest.FromString(
                gzip.decompress(body) if body[:1] == b"\x1f" else body
            )
            count += sum(len(scope.spans) for spans in request.resource_spans for scope in spans.scope_spans)
        return count


def python(*arguments: object) -> str:
    clean = {k: v for k, v in os.environ.items() if not k.startswith(("OTEL_", "MEMOBS_", "LANGFUSE_"))}
    clean.pop("PYTHONDONTWRITEBYTECODE", None)  # Installed packages come compiled.
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=clean).stdout


def run(name: str, workload: str, database: str, sink: str, calls: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        path, target = f"{folder}/memobs.db", sink
        if name in ("memobs", "agent"):
            target = shutil.copy(database, path)
            os.sync()  # Or else the copy is written out during the run.
        if name == "agent":
            target, _ = stack.enter_context(agent(path))
        contender = "memobs" if name == "agent" else name
        result = json.loads(python("-m", "benchmarks.contender", contender, target, calls, workload))
        if contender == "memobs":
            with open_database(path) as db:
                totals = rollups.totals(db)["default"]
            delivered = totals.of(Measure.TRACES) + totals.of(Measure.DECISIONS)
        else:
            delivered = Sink.take_span_count()
    expected = sum(count + len(range(0, count, 3)) for count in (WARM_UP, calls))
    if name != "nothing" and delivered != expected:
        raise SystemExit(f"{name} delivered {delivered} of {expected} events")
    return result


def table(workload: str, database: str, sink: str, options: argparse.Namespace) -> None:
    rounds: dict[str, list[dict[str, float]]] = {
        t: [] for t, name in CONTENDERS.items() if name not in options.skip
    }
    for _ in range(options.rounds):
        idle = run("nothing", workload, database, sink, options.calls) | {"late": 0}
        for title, runs in rounds.items():
            result = run(CONTENDERS[title], workload, database, sink, options.calls)
            runs.append({key: value - idle[key] for key, value in result.items()})
    results = {title: {key: median(r[key] for r in runs) for key in UNITS} for title, runs in rounds.items()}
    span = results["OpenTelemetry span"]
    print(
        f"| {workload} | Caller p50 | Caller p99 | CPU for each recall | Lateness, p99 | Memory "
        f"|\n{'|---' * 6}|"
    )
    for title, result in results.items():
        cells = [
            f"{value:,.{int(key == 'late')}f} {UNITS[key]}"
            + f" ({value / span[key]:.2f}×)" * (key != "memory" and result is not span)
            for key, value in result.items()
        ]
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


def import_cpu(statement: str) -> float:
    program = f"import time; t = time.process_time(); {statement}; print(time.process_time() - t)"
    return median(float(python("-c", program)) for _ in range(7)) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), help=", ".join(WORKLOADS))
    parser.add_argument("--calls", type=int, default=6_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--skip", nargs="+", default=[], choices=["langfuse", "agent", "memobs"])
    parser.add_argument("--keep", help="A folder in which the stocked databases are kept for the next run.")
    options = parser.parse_args()
    server = ThreadingHTTPServer(("127.0.0.1", 0), Sink)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sink = f"http://127.0.0.1:{server.server_address[1]}"

    with tempfile.TemporaryDirectory() as folder:
        for workload in options.workloads:
            table(workload, stocked(options.keep or folder, WORKLOADS[workload]), sink, options)
    ours, theirs = (import_cpu(statement) for statement in IMPORTS.values())
    print(f"`import memobs` takes {ours:.0f} ms of CPU, {ours / theirs:.2f}× the OTel SDK with its exporter.")


if __name__ == "__main__":
    main()
