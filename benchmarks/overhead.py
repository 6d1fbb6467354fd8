"""What memobs costs its host, beside a bare OpenTelemetry span and Langfuse's ``@observe``."""

from __future__ import annotations

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import median

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.contender import WARM_UP
from memobs.store import open_database
from memobs.store.read import rollups
from memobs.store.schema.measures import Measure

ROWS = {
    "OpenTelemetry span": ("otel", "same"),
    "Langfuse `@observe`": ("langfuse", "same"),
    "memobs": ("memobs", "same"),
    "memobs, every hit new": ("memobs", "new"),
}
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


def run(name: str, hits: str, sink: str, calls: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        target = f"{folder}/memobs.db" if name == "memobs" else sink
        result = json.loads(python("-m", "benchmarks.contender", name, target, calls, hits))
        if name == "memobs":
            with open_database(target) as db:
                delivered = rollups.totals(db)["default"].of(Measure.TRACES)
        else:
            delivered = Sink.take_span_count()
    if name != "nothing" and delivered != calls + WARM_UP:
        raise SystemExit(f"{name} delivered {delivered} of {calls + WARM_UP} events")
    return result


def import_cpu(statement: str) -> float:
    program = f"import time; t = time.process_time(); {statement}; print(time.process_time() - t)"
    return median(float(python("-c", program)) for _ in range(7)) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=8_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    server = ThreadingHTTPServer(("127.0.0.1", 0), Sink)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sink = f"http://127.0.0.1:{server.server_address[1]}"

    rounds: dict[str, list[dict[str, float]]] = {title: [] for title in ROWS}
    for _ in range(options.rounds):
        idle = {hits: run("nothing", hits, sink, options.calls) for hits in ("same", "new")}
        for title, (name, hits) in ROWS.items():
            result = run(name, hits, sink, options.calls)
            rounds[title].append({key: value - idle[hits][key] for key, value in result.items()})
    results = {
        title: {key: median(r[key] for r in runs) for key in runs[0]} for title, runs in rounds.items()
    }

    span = results["OpenTelemetry span"]
    print("| | Caller p50 | Caller p99 | Process CPU per call |\n|---|---|---|---|")
    for title, result in results.items():
        print(f"| {title} |", " | ".join(f"{v:,.0f} µs ({v / span[k]:.2f}×)" for k, v in result.items()), "|")
    share = results["memobs"]["cpu"] / results["Langfuse `@observe`"]["cpu"]
    print(f"\nmemobs's CPU is {share:.2f}× Langfuse's.")
    ours, theirs = (import_cpu(statement) for statement in IMPORTS.values())
    print(f"`import memobs` takes {ours:.0f} ms of CPU, {ours / theirs:.2f}× the OTel SDK with its exporter.")


if __name__ == "__main__":
    main()
