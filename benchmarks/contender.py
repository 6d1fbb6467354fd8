"""One contender in a process of its own. `benchmarks.overhead` starts it and reads its JSON."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.workload import WORKLOADS, Memory

RATE = 300
WARM_UP = 900

Observed = tuple[Callable[..., Any], Callable[..., Any], Callable[[], object]]
"""The observed search and write, and what delivers everything pending."""


def nothing(search: Any, add: Any, target: str) -> Observed:
    return search, add, lambda: None


def with_memobs(search: Any, add: Any, target: str) -> Observed:
    import memobs

    memobs.configure(**{"endpoint" if target.startswith("http") else "db": target})
    return memobs.recall(search), memobs.decision(add), lambda: memobs.flush(300)


def with_otel(search: Any, add: Any, target: str) -> Observed:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(
        BatchSpanProcessor(OTLPSpanExporter(f"{target}/v1/traces"), max_queue_size=100_000)
    )
    tracer = provider.get_tracer("benchmark")

    def traced(name: str, function: Any) -> Any:
        def observed(text: str, user_id: str) -> Any:
            with tracer.start_as_current_span(name) as span:
                result = function(text, user_id)
                span.set_attributes({"input": text, "user.id": user_id, "output": json.dumps(result)})
                return result

        return observed

    return traced("search_memory", search), traced("add_memory", add), provider.force_flush


def with_langfuse(search: Any, add: Any, target: str) -> Observed:
    os.environ["OTEL_BSP_MAX_QUEUE_SIZE"] = "100000"
    from langfuse import Langfuse, observe

    client = Langfuse(public_key="pk-local", secret_key="sk-local", base_url=target)
    return observe()(search), observe()(add), client.flush


CONTENDERS = {"nothing": nothing, "memobs": with_memobs, "otel": with_otel, "langfuse": with_langfuse}


def megabytes(field: str, pid: object = "self") -> float:
    """Read a process's resident memory: ``VmRSS`` now, or ``VmHWM`` at its peak."""
    (line,) = (
        line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith(field)
    )
    return int(line.split()[1]) * 1024 / 1e6


def measure(name: str, target: str, calls: int, workload: str) -> dict[str, float]:
    memory, inside = Memory(WORKLOADS[workload]), 0

    def timed_search(query: str, user_id: str) -> Any:
        nonlocal inside
        start = time.perf_counter_ns()
        hits = memory.search(query, user_id)
        inside = time.perf_counter_ns() - start
        return hits

    search, add, deliver = CONTENDERS[name](timed_search, memory.add, target)

    def run(count: int) -> tuple[list[float], list[float]]:
        added, late, began = [], [], time.perf_counter()
        for n in range(count):
            if (early := began + n / RATE - time.perf_counter()) > 0:
                time.sleep(early)
            late.append((time.perf_counter() - began - n / RATE) * 1000)
            message, owner, writes = memory.turn(n)
            start = time.perf_counter_ns()
            search(message, owner)
            added.append((time.perf_counter_ns() - start - inside) / 1000)
            if writes:
                add(message, owner)
        deliver()
        return sorted(added), sorted(late)

    run(WARM_UP)
    cpu = time.process_time()
    added, late = run(calls)
    cpu = (time.process_time() - cpu) / calls * 1e6
    p99 = calls * 99 // 100
    return {
        "p50": added[calls // 2],
        "p99": added[p99],
        "cpu": cpu,
        "late": late[p99],
        "memory": megabytes("VmHWM"),
    }


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4])))
