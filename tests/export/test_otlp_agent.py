"""The metrics and evaluation events that the agent pushes."""

from itertools import accumulate

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse
from prometheus_client.utils import floatToGoString

import memobs
from memobs.core import clock
from memobs.delivery.spans import environment
from memobs.export.otlp import send_evaluations, send_metrics
from memobs.export.prometheus import read_families
from memobs.files import config_file
from memobs.server.jobs import upkeep
from tests.support import cli
from tests.support.golden_runs import store_run
from tests.support.otlp import PROTOCOLS, attributes, receiving
from tests.support.servers import eventually, memobs_serve


def record_traffic():
    for n, tokens in enumerate((0, 70, 70, 900_000)):
        memobs.record_decision("ADD", f"m{n}", f"fact {n}", scope="user", kind='odd "kind"', at=1e9 + n)
        memobs.record_recall("tea", [{"id": "m0", "text": "fact 0"}], tokens=tokens, latency=0.02)


def metrics_in(request):
    return {metric.name: metric for metric in request.resource_metrics[0].scope_metrics[0].metrics}


def as_prometheus(metric):
    kind = metric.WhichOneof("data")
    for point in getattr(metric, kind).data_points:
        labels = attributes(point)
        if kind == "histogram":
            yield f"{metric.name}_sum", labels, point.sum
            yield f"{metric.name}_count", labels, point.count
            for bound, count in zip(
                (*point.explicit_bounds, "+Inf"), accumulate(point.bucket_counts), strict=True
            ):
                yield f"{metric.name}_bucket", labels | {"le": floatToGoString(bound)}, count
        else:
            yield metric.name, labels, point.as_double


def test_otlp_and_prometheus_give_the_same_numbers(receiver, store, monkeypatch):
    record_traffic()
    store_run(store.db)
    now = clock.time_ns()
    monkeypatch.setattr(clock, "time_ns", lambda: now)
    for _ in range(2):
        send_metrics(store.db, config_file.Config())
    first, second = map(metrics_in, receiver.requests["metrics"])

    scraped = [s[:3] for family in read_families(store.db, config_file.Config()) for s in family.samples]
    assert [
        sample for m in first.values() for sample in sorted(as_prometheus(m), key=scraped.index)
    ] == scraped
    decisions, tokens = first["memobs_decisions_total"].sum, first["memobs_recall_tokens"].histogram
    assert decisions.is_monotonic
    assert decisions.aggregation_temporality == tokens.aggregation_temporality == 2  # Cumulative.
    assert list(tokens.data_points[0].bucket_counts) == [1, 0, 2, *[0] * 9, 1]
    assert not tokens.data_points[0].HasField("min")
    before, after = decisions.data_points[0], second["memobs_decisions_total"].sum.data_points[0]
    assert before.start_time_unix_nano == after.start_time_unix_nano < after.time_unix_nano
    assert first["memobs_never_recalled_ratio"].unit == ""


@pytest.mark.slow
def test_serve_pushes_the_curves_and_each_golden_run_once(receiver, store, monkeypatch):
    record_traffic()
    run = store_run(store.db)
    monkeypatch.setenv("OTEL_METRIC_EXPORT_INTERVAL", "300")
    with memobs_serve("--db", store.location):
        eventually(lambda: len(receiver.requests["metrics"]) >= 3 and receiver.events)

    pushed = receiver.requests["metrics"][-1]
    five = {"entries", "recall_tokens", "golden_hit_ratio", "decisions_total", "never_recalled_ratio"}
    assert {f"memobs_{name}" for name in five} <= metrics_in(pushed).keys()
    resource = attributes(pushed.resource_metrics[0].resource)
    assert (resource["service.name"], resource["service.instance.id"]) == ("memobs", store.db.id)

    assert {(e.event_name, e.time_unix_nano) for e in receiver.events} == {
        ("gen_ai.evaluation.result", run.finished_at * 1000)
    }
    events = list(map(attributes, receiver.events))
    cases = [
        (e["memobs.golden.case.id"], e.get("gen_ai.evaluation.score.label"), e.get("error.type"))
        for e in events
        if e["gen_ai.evaluation.name"] == "golden.case"
    ]
    assert cases == [
        ("broken", None, "_OTHER"),
        ("city", "fail", None),
        ("drink", "pass", None),
        ("pet", "pass", None),
    ]
    means = {e["gen_ai.evaluation.name"]: e.get("gen_ai.evaluation.score.value") for e in events}
    assert (means["golden.hit_rate"], means["golden.precision"]) == pytest.approx((2 / 3, 1 / 3))
    assert b"oolong" not in receiver.raw


def test_a_run_that_was_refused_is_sent_later_and_an_old_one_never(receiver, any_store, monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "EVENT_ONLY")
    store_run(any_store.db, at=clock.now() - 2 * clock.DAY)
    run = store_run(any_store.db)
    receiver.refusing = True
    with pytest.raises(memobs.MemobsError, match="refused the logs"):
        send_evaluations(any_store.db)
    receiver.refusing = False
    assert [send_evaluations(any_store.db) for _ in range(2)] == [1, 0]
    events = list(map(attributes, receiver.events))
    assert {event["memobs.golden.run.id"] for event in events} == {run.run_id}
    assert "oolong or coffee?" in [event.get("gen_ai.memory.query.text") for event in events]


def test_pushing_once_from_the_command_line(receiver, store, command):
    store_run(store.db)
    assert "evaluation events: 1" in command("metrics", "--otlp", "--db", store.location)
    assert len(receiver.requests["metrics"]) == 1
    receiver.refusing = True
    assert "refused the metrics" in command("metrics", "--otlp", "--db", store.location, expect=2)


def test_the_environment_decides_which_jobs_there_are(monkeypatch, store, command):
    assert [job.name for job in upkeep.jobs(config_file.Config())] == ["checks"]
    assert "set OTEL_EXPORTER_OTLP_ENDPOINT" in command("metrics", "--otlp", "--db", store.db.name, expect=2)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://collector:4318")
    monkeypatch.setenv("OTEL_LOGS_EXPORTER", "none")
    assert [job[:2] for job in upkeep.jobs(config_file.Config())[1:]] == [("otlp_metrics", clock.MINUTE)]
    monkeypatch.setenv("OTEL_METRIC_EXPORT_INTERVAL", "30s")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
    assert [job[:2] for job in upkeep.jobs(config_file.Config())[1:]] == [("otlp_metrics", clock.MINUTE)]
    assert [complaint.split()[0] for complaint in environment.complaints("METRICS")] == [
        "OTEL_EXPORTER_OTLP_PROTOCOL",
        "OTEL_METRIC_EXPORT_INTERVAL",
    ]


@pytest.mark.parametrize(
    ("value", "seconds"), [("", 10), ("10000", 10), ("30", 30), ("2.5", 2.5), ("5s", 10)]
)
def test_a_timeout_is_read_in_the_unit_that_makes_sense(monkeypatch, value, seconds):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", value)
    assert environment.timeout("METRICS") == seconds


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_partly_rejected_push_is_no_success(protocol, store, monkeypatch):
    with receiving(protocol) as collector:
        rejected = {"rejected_data_points": 200, "error_message": "too old"}
        collector.reply = ExportMetricsServiceResponse(partial_success=rejected).SerializeToString()
        done = cli("metrics", "--otlp", "--db", store.db.name, env=collector.environment, expect=2)
    assert "rejected 200 items of the metrics: too old" in done.stderr
