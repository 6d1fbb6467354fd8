"""One contender in a process of its own. `benchmarks.overhead` starts it and reads its JSON."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

from benchmarks.workload import arguments, make_search

RATE = 1_000
WARM_UP = 2_000

Observed = tuple[Callable[..., Any], Callable[[], object]]
"""The observed function, and what delivers everything pending."""


def nothing(search: Any, target: str) -> Observed:
    return search, lambda: None


def with_memobs(search: Any, target: str) -> Observed:
    import memobs

    memobs.configure(db=target)
    return memobs.recall(search), lambda: memobs.flush(120)


def with_otel(search: Any, target: str) -> Observed:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(
        BatchSpanProcessor(OTLPSpanExporter(f"{target}/v1/traces"), max_queue_size=100_000)
    )
    tracer = provider.get_tracer("benchmark")

    def observed(query: str, user_id: str) -> Any:
        with tracer.start_as_current_span("search_memory") as span:
            hits = search(query, user_id)
            span.set_attributes({"query": query, "user.id": user_id, "hits": json.dumps(hits)})
            return hits

    return observed, provider.force_flush


def with_langfuse(search: Any, target: str) -> Observed:
    os.environ["OTEL_BSP_MAX_QUEUE_SIZE"] = "100000"
    from langfuse import Langfuse, observe

    client = Langfuse(public_key="pk-local", secret_key="sk-local", base_url=target)
    return observe()(search), client.flush


CONTENDERS = {"nothing": nothing, "memobs": with_memobs, "otel": with_otel, "langfuse": with_langfuse}


def measure(name: str, target: str, calls: int, all_new: bool) -> dict[str, float]:
    search, inside = make_search(all_new), 0

    def timed(query: str, user_id: str) -> Any:
        nonlocal inside
        start = time.perf_counter_ns()
        hits = search(query, user_id)
        inside = time.perf_counter_ns() - start
        return hits

    observed, deliver = CONTENDERS[name](timed, target)
    for n in range(WARM_UP):
        observed(*arguments(n))
    deliver()
    added, cpu, began = [], time.process_time(), time.perf_counter()
    for n in range(calls):
        time.sleep(max(0.0, began + n / RATE - time.perf_counter()))
        query, owner = arguments(n)
        start = time.perf_counter_ns()
        observed(query, owner)
        added.append((time.perf_counter_ns() - start - inside) / 1000)
    deliver()
    cpu = time.process_time() - cpu
    added.sort()
    return {"p50": added[calls // 2], "p99": added[calls * 99 // 100], "cpu": cpu / calls * 1e6}


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4] == "new")))
