"""What spans say, as a receiver decodes them."""

import json
import random
import time

import jsonschema
import pytest
from opentelemetry import trace

import memobs
from memobs.capture import outlet
from memobs.core.events import Decision, Origin, Write
from tests.support import shared_data
from tests.support.otlp import attributes, receiving
from tests.support.servers import eventually

CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
KEY = "sk-proj-4eC39HqLyjWDarjtT1zdp7dcAbCdEfGh12345678"
TRACE_ID, SPAN_ID = 0xABC123, 0xDEF456


@memobs.recall
def search(query, user_id):
    if query == "explode":
        raise TimeoutError("looking for oolong")
    return [
        {"id": "m1", "text": "Ann drinks oolong every day", "score": 0.9, "scope": "user", "kind": "habit"},
        {"id": "m2", "text": f"Her key is {KEY}", "scope": "user", "kind": "fact"},
    ]


@memobs.assemble
def build(query, user_id):
    return search(query, user_id)[0]["text"]


@memobs.decision
def remember(text, user_id):
    return [
        {"op": "ADD", "id": "m3", "text": text, "reason": "oolong is new"},
        {"op": "NOOP", "cause": "duplicate"},
    ]


def within_host_span(sampled=True):
    context = trace.SpanContext(TRACE_ID, SPAN_ID, False, trace.TraceFlags(int(sampled)))
    return trace.use_span(trace.NonRecordingSpan(context))


@pytest.fixture
def spans(store, monkeypatch):
    """Gives the spans that have arrived, once there are as many as expected."""

    def arrived(count):
        memobs.flush(60)
        eventually(lambda: len(receiver.spans) >= count)
        assert len(receiver.spans) == count
        return receiver.spans

    with receiving("http/protobuf") as receiver:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.environment["OTEL_EXPORTER_OTLP_ENDPOINT"])
        arrived.receiver = receiver
        yield arrived


def test_a_turn_arrives_under_the_hosts_span(receiver, store, monkeypatch):
    monkeypatch.setenv("OTEL_SERVICE_NAME", "tea-bot")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=memory")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
    with within_host_span(), memobs.turn(id="t-1", conversation="c-1"):
        build("oolong?", "ann@example.com")
        remember("likes oolong", "ann@example.com")
    (row,) = store.traces
    searched, assembled, wrote = eventually(lambda: len(receiver.spans) == 3 and receiver.spans)

    assert [span.name for span in receiver.spans] == ["search_memory", "assemble_memory", "upsert_memory"]
    assert {span.trace_id.hex() for span in receiver.spans} == {row.trace_id} == {f"{TRACE_ID:032x}"}
    assert {decision.trace_id for decision in store.decisions} == {row.trace_id}
    assert int.from_bytes(assembled.parent_span_id) == int.from_bytes(wrote.parent_span_id) == SPAN_ID
    assert searched.parent_span_id == assembled.span_id
    assert attributes(assembled) == {
        "gen_ai.operation.name": "assemble_memory",
        "gen_ai.memory.store.id": "default",
        "gen_ai.conversation.id": "c-1",
        "memobs.turn.id": "t-1",
        "memobs.event.id": row.event_id,
        "memobs.status": "ok",
        "memobs.scope": "user",
        "memobs.retrieved.ids": ["m1", "m2"],
        "memobs.injected.ids": ["m1"],
        "memobs.injected.count": 1,
        "memobs.injected.assumed": False,
        "memobs.injected.tokens": row.tokens,
        "memobs.token_counter": "estimate",
    }
    assert attributes(searched)["gen_ai.memory.record.count"] == 2
    assert (
        attributes(wrote).items()
        >= {
            "gen_ai.memory.record.count": 2,
            "memobs.decision.changed": 1,
            "gen_ai.memory.record.id": "m3",
            "memobs.decision.ops": ["ADD", "NOOP"],
            "memobs.decision.causes": ["", "duplicate"],
        }.items()
    )
    assert attributes(receiver.requests["trace"][0].resource_spans[0].resource)["service.name"] == "tea-bot"
    assert receiver.headers[0]["x-team"] == "memory"
    assert b"oolong" not in receiver.raw
    assert b"ann@" not in receiver.raw
    assert isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)


@pytest.mark.parametrize("decorate", [memobs.recall, memobs.assemble, memobs.decision])
def test_a_span_covers_its_call_and_not_its_export(spans, decorate):
    inside = []

    @decorate
    def call(query):
        time.sleep(0.02)
        inside.append(time.time_ns())
        time.sleep(0.02)
        return []

    before = time.time_ns()
    call("tea")
    after = time.time_ns()
    (span,) = spans(1)
    rounding = 1_000_000
    assert (
        before - rounding < span.start_time_unix_nano < inside[0] < span.end_time_unix_nano < after + rounding
    )


def test_searches_that_a_later_assemble_claims_are_its_siblings(spans):
    with within_host_span(), memobs.turn():
        search("first", "ann")
        memobs.record_recall("second", ["green tea"], system="other")
        time.sleep(0.001)
        memobs.assemble(lambda: "green tea")()
    first, second, assembled = spans(3)
    assert {int.from_bytes(span.parent_span_id) for span in (first, second, assembled)} == {SPAN_ID}
    assert [attributes(span)["gen_ai.memory.record.count"] for span in (first, second)] == [2, 1]
    assert "memobs.retrieved.ids" not in attributes(first)
    assert attributes(second).get("gen_ai.memory.store.id") != "default"
    assert len(attributes(assembled)["memobs.retrieved.ids"]) == 3


def test_a_failure_has_its_type_and_neither_tokens_nor_its_message(spans):
    with pytest.raises(TimeoutError):
        search("explode", "ann")
    memobs.record_decision(None, status="error")
    searched, wrote = spans(2)
    assert searched.status.code == wrote.status.code == searched.status.STATUS_CODE_ERROR
    assert [attributes(span)["error.type"] for span in (searched, wrote)] == ["TimeoutError", "_OTHER"]
    assert not {"memobs.injected.tokens", "gen_ai.memory.record.count"} & attributes(searched).keys()
    assert b"oolong" not in spans.receiver.raw


@pytest.mark.parametrize(
    ("decisions", "id"),
    [
        ([Decision("DELETE", "a"), Decision("DELETE", "b")], "a"),
        ([Decision(None, status="error")], "unknown"),
        ([Decision("DELETE", "a", cause="bulk"), Decision("DELETE", "b", cause="bulk")], None),
    ],
)
def test_only_a_bulk_delete_reads_as_deleting_everything(spans, decisions, id):
    outlet.emit(Write(Origin(10**15), tuple(decisions), request="delete"))
    (span,) = spans(1)
    assert (span.name, attributes(span).get("gen_ai.memory.record.id")) == ("delete_memory", id)


def test_text_that_is_asked_for_is_redacted_and_fits_the_schema(spans, monkeypatch):
    monkeypatch.setenv(CONTENT, "true")
    schema = json.loads(shared_data("otel/gen-ai-memory-records.json").read_text())
    search(f"is {KEY} mine? 烏龍", "ann")
    remember("likes oolong", "ann")
    searched, wrote = map(attributes, spans(2))
    found, written = (json.loads(span["gen_ai.memory.records"]) for span in (searched, wrote))
    jsonschema.validate(found + written, schema)
    assert found[0] == {"id": "m1", "content": "Ann drinks oolong every day", "score": 0.9}
    assert written[0] == {
        "id": "m3",
        "content": "likes oolong",
        "metadata": {"op": "ADD", "status": "ok", "reason": "oolong is new"},
    }
    assert searched["gen_ai.memory.query.text"].endswith("mine? 烏龍")
    assert searched["memobs.owner"] == "ann"
    assert KEY.encode() not in spans.receiver.raw


@pytest.mark.parametrize(("content", "store_text"), [("true", False), ("EVENT_ONLY", True), ("false", True)])
def test_text_stays_in_otherwise(spans, monkeypatch, content, store_text):
    monkeypatch.setenv(CONTENT, content)
    memobs.configure(store_text=store_text)
    build("oolong?", "ann")
    remember("likes oolong", "ann")
    with pytest.raises(TimeoutError):
        build("explode", "ann")
    spans(5)
    assert b"oolong" not in spans.receiver.raw


def test_broken_text_and_huge_results_still_arrive(spans, monkeypatch):
    monkeypatch.setenv(CONTENT, "true")
    memobs.record_recall(
        "half \ud83d\x00", [{"id": f"\udc80{n}", "text": "\ud83d", "score": float("nan")} for n in range(500)]
    )
    found = attributes(spans(1)[0])
    assert (found["gen_ai.memory.record.count"], len(found["memobs.retrieved.ids"])) == (500, 200)
    assert "NaN" not in found["gen_ai.memory.records"]


def test_what_is_unsampled_diverted_or_repeated_makes_no_span(spans, store):
    with within_host_span(sampled=False):
        build("tea", "ann")
    with outlet.diverted():
        search("tea", "ann")
    for _ in range(2):
        memobs.record_decision("NOOP", event_id="once")
    assert [span.name for span in spans(1)] == ["upsert_memory"]
    assert store.traces[0].trace_id == f"{TRACE_ID:032x}"


def test_a_burst_arrives_whole(spans):
    for _ in range(3000):
        memobs.record_decision("NOOP")
    assert len({span.span_id for span in spans(3000)}) == 3000


def test_a_host_that_seeds_its_random_numbers_repeats_no_id(spans):
    for count in (1, 2):
        random.seed(1)
        memobs.record_decision("NOOP")
        assert len({span.trace_id for span in spans(count)}) == count
