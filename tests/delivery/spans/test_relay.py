"""When spans are made and where they go: providers, switches, forks, exits and bad collectors."""

import os
import threading

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, sampling
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import memobs
from memobs.delivery.spans import environment, relay
from tests.support import python
from tests.support.otlp import attributes, receiving
from tests.support.servers import eventually, free_port

HOST = """
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(ConsoleSpanExporter(formatter=lambda span: span.name + " ")))
trace.set_tracer_provider(provider)
"""


@pytest.fixture
def set_provider(monkeypatch):
    """OpenTelemetry lets a process set its provider once, so the tests put it in place themselves."""

    def set(exporter, **options):
        provider = TracerProvider(shutdown_on_exit=False, **options)
        provider.add_span_processor(SimpleSpanProcessor(exporter))
        monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
        return provider

    return set


def test_with_nowhere_to_send_nothing_is_imported_and_no_thread_starts():
    program = """
import sys, threading, memobs
memobs.record_recall("tea", ["likes tea"])
assert memobs.flush(120)
print([name for name in sys.modules if name.startswith(("opentelemetry", "grpc", "google.protobuf"))])
print([thread.name for thread in threading.enumerate()])
"""
    assert python("-c", program).stdout.splitlines() == ["[]", "['MainThread', 'memobs-writer']"]


def test_the_hosts_provider_takes_over_whenever_it_is_set(receiver, store, set_provider):
    memobs.record_decision("NOOP")
    memobs.flush(60)
    eventually(lambda: receiver.spans)
    provider = set_provider(exporter := InMemorySpanExporter())
    with provider.get_tracer("host").start_as_current_span("request") as request:
        memobs.record_recall("tea", ["likes tea"])
    memobs.shutdown()

    _, search = eventually(lambda: len(exporter.get_finished_spans()) == 2 and exporter.get_finished_spans())
    assert (search.name, search.parent.span_id) == ("search_memory", request.context.span_id)
    assert len(receiver.spans) == 1
    assert trace.get_tracer_provider() is provider
    provider.get_tracer("host").start_span("still open").end()
    assert len(exporter.get_finished_spans()) == 3


def test_the_hosts_sampler_decides_about_spans_with_no_parent(store, set_provider):
    set_provider(exporter := InMemorySpanExporter(), sampler=sampling.ALWAYS_OFF)
    memobs.record_decision("NOOP")
    memobs.shutdown()
    assert (len(store.decisions), exporter.get_finished_spans()) == (1, ())


def test_a_processor_that_blocks_holds_up_neither_the_caller_nor_the_database(
    store, set_provider, monkeypatch, caplog
):
    threads, release = [], threading.Event()

    class Blocking(InMemorySpanExporter):
        def export(self, spans):
            threads.append(threading.current_thread().name)
            release.wait()
            return super().export(spans)

    monkeypatch.setattr(relay, "MAX_BYTES", 2_500)
    set_provider(exporter := Blocking())
    try:
        for count in range(1, 7):
            memobs.record_decision("NOOP")
            assert memobs.flush(60)
            assert len(store.decisions) == count
        assert eventually(lambda: threads) == ["memobs-spans"]
    finally:
        release.set()
    eventually(lambda: len(exporter.get_finished_spans()) == 3)
    assert "dropping spans, since the collector is not keeping up" in caplog.text


def test_a_collector_that_refuses_is_reported_and_tried_again(receiver, store, caplog):
    receiver.refusing = True
    memobs.record_decision("NOOP")
    assert memobs.flush(60)
    eventually(lambda: "OTEL_EXPORTER_OTLP_ENDPOINT is down, or refused the traces" in caplog.text)
    receiver.refusing = False
    memobs.record_decision("NOOP")
    assert len(store.decisions) == 2
    assert len(eventually(lambda: receiver.spans)) == 1


def test_a_collector_that_never_answers_does_not_hold_the_exit(receiver, store):
    receiver.answering.clear()
    program = """
import atexit, memobs
atexit.register(lambda: [memobs.record_decision("NOOP") for _ in range(3)])
memobs.record_decision("NOOP")
assert memobs.flush(120)
"""
    done = python("-c", program, env={"MEMOBS_DB": store.location, "OTEL_EXPORTER_OTLP_TIMEOUT": "3600"})
    assert done.stderr.count("stopped with spans that the collector did not take") == 1
    assert len(store.decisions) == 4


def test_a_collector_that_is_not_there_costs_no_event(store, monkeypatch, caplog):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://me:hunter2@127.0.0.1:{free_port()}")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "0.2")
    memobs.record_decision("NOOP")
    assert memobs.flush(60)
    eventually(lambda: "memobs: dropping spans" in caplog.text)
    assert "hunter2" not in caplog.text
    assert store.metric("memobs_events_dropped_total") == 0


def test_an_exit_sends_what_is_left(receiver):
    python("-c", "import memobs; memobs.record_recall('tea', [])", env={"OTEL_SERVICE_NAME": "brief"})
    assert [span.name for span in receiver.spans] == ["search_memory"]
    assert attributes(receiver.requests["trace"][0].resource_spans[0].resource)["service.name"] == "brief"


def test_an_exit_goes_before_a_provider_that_was_set_later():
    assert python("-c", f"import memobs; memobs.record_recall('tea', [])\n{HOST}").stdout == "search_memory "


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_sends_its_own_spans_and_none_of_its_parents(receiver):
    program = """
import multiprocessing, memobs

def record(name):
    memobs.record_decision("ADD", name)

record("sent")
memobs.flush(120)
record("waiting")
child = multiprocessing.get_context("fork").Process(target=record, args=["child"])
child.start()
child.join()
record("after")
raise SystemExit(child.exitcode)
"""
    python("-c", program)
    ids = [attributes(span)["gen_ai.memory.record.id"] for span in receiver.spans]
    assert sorted(ids) == ["after", "child", "sent", "waiting"]


@pytest.mark.parametrize(
    ("name", "value"),
    [("MEMOBS_SPANS", "false"), ("OTEL_SDK_DISABLED", "true"), ("OTEL_TRACES_EXPORTER", "none")],
)
def test_switching_spans_off(receiver, store, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    memobs.record_decision("NOOP")
    memobs.shutdown()
    assert (len(store.decisions), receiver.called.is_set()) == (1, False)


def test_the_setting_also_keeps_spans_from_the_hosts_provider(store, set_provider):
    set_provider(exporter := InMemorySpanExporter())
    memobs.configure(spans=False)
    memobs.record_decision("NOOP")
    memobs.shutdown()
    assert (len(store.decisions), exporter.get_finished_spans()) == (1, ())


def test_an_unknown_protocol_is_named_once_and_spans_are_sent_all_the_same(store, monkeypatch, caplog):
    with receiving("http/protobuf") as collector:
        monkeypatch.setenv(
            "OTEL_EXPORTER_OTLP_ENDPOINT", collector.environment["OTEL_EXPORTER_OTLP_ENDPOINT"]
        )
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
        for count in (1, 2):
            memobs.record_decision("NOOP")
            assert len(store.decisions) == count
        memobs.shutdown()
    assert len(collector.spans) == 2
    assert caplog.text.count("OTEL_EXPORTER_OTLP_PROTOCOL is 'http/json', so http/protobuf is used") == 1


@pytest.mark.parametrize(
    ("variables", "grpc"),
    [
        ({"ENDPOINT": "http://collector:4317"}, True),
        ({"ENDPOINT": "https://collector/otlp"}, False),
        ({"ENDPOINT": "http://collector:4317", "PROTOCOL": "http/protobuf"}, False),
        ({"ENDPOINT": "http://collector:4317", "TRACES_ENDPOINT": "http://collector:6006/v1/traces"}, False),
        ({"PROTOCOL": "http/protobuf", "TRACES_PROTOCOL": " GRPC "}, True),
    ],
)
def test_choosing_the_protocol(monkeypatch, variables, grpc):
    for name, value in variables.items():
        monkeypatch.setenv(f"OTEL_EXPORTER_OTLP_{name}", value)
    assert environment.uses_grpc("TRACES") is grpc
