"""The collector, the Pushgateway and the backfill file."""

import subprocess
from base64 import b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import CollectorRegistry, Gauge, generate_latest
from prometheus_client.parser import text_string_to_metric_families

import memobs
from memobs.core import clock
from memobs.core.clock import HOUR, SECOND
from memobs.export import prometheus
from memobs.export.address import Address
from memobs.export.backfill import Backfill
from memobs.export.catalogue import catalogue
from memobs.export.metrics.evaluations import MAX_CATEGORIES
from memobs.files import config_file
from tests.support import program
from tests.support.golden_runs import CASES, store_run
from tests.support.http import answering
from tests.support.servers import free_port, get, running

ODD = 'a "b" \\ 記憶'
START = clock.parse_time("2026-03-01T00:00:00Z")


def record_traffic(count=4, at=None):
    for n in range(count):
        context = {"at": at and (at + n * HOUR) / SECOND}
        memobs.record_decision("ADD", f"m{n}", f"fact {n}", scope="user", kind=ODD, **context)
        memobs.record_recall("tea", [{"id": "m0", "text": "fact 0"}], tokens=70, latency=0.1, **context)


def test_the_collector_joins_a_users_registry_and_follows_the_configured_database(store):
    registry = CollectorRegistry()
    Gauge("my_own", "", registry=registry).set(1)
    registry.register(prometheus.Collector())
    assert registry.get_sample_value("memobs_database_up", {"db": ""}) == 0
    record_traffic()
    labels = {"db": store.db.id, "system": "default", "scope": "user", "kind": ODD}
    assert registry.get_sample_value("memobs_entries", labels) == 4
    with pytest.raises(ValueError, match="memobs_entries"):
        Gauge("memobs_entries", "", registry=registry)
    exposition = generate_latest(registry).replace(b"# HELP my_own ", b"# HELP my_own x")
    subprocess.run([program("promtool"), "check", "metrics"], input=exposition, check=True)


def test_a_bug_in_a_metric_spares_the_hosts_own(store, monkeypatch, swallowed):
    registry = CollectorRegistry()
    registry.register(prometheus.Collector(store.db.name))
    monkeypatch.setattr(prometheus, "read_families", lambda *arguments: 1 / 0)
    assert registry.get_sample_value("memobs_database_up", {"db": store.db.id}) == 0
    assert isinstance(swallowed.pop(), ZeroDivisionError)


def test_golden_scores_by_category(any_store):
    store_run(any_store.db)
    hit, precision = (f"memobs_golden_category_{name}_ratio" for name in ("hit", "precision"))
    assert [any_store.metric(name, category="taste") for name in (hit, precision)] == [0.5, 0.25]
    assert any_store.metric(hit, category="unknown") == 1

    many = [CASES[n % 2] | {"id": str(n), "category": f"c{n:03}"} for n in range(MAX_CATEGORIES + 10)]
    store_run(any_store.db, many)
    assert any_store.metric(hit, category="other") == 0.5
    assert any_store.metric(hit, category=f"c{MAX_CATEGORIES:03}") is None


def test_a_real_pushgateway_holds_the_five_curves_of_each_database(store, command, tmp_path):
    url = f"http://127.0.0.1:{free_port()}"
    gateway = [program("prometheus-pushgateway"), f"--web.listen-address={url[7:]}", "--persistence.file="]
    other = tmp_path / "other.db"
    record_traffic()
    store_run(store.db)
    memobs.configure(db=other)
    record_traffic(2)
    memobs.shutdown()
    with running(gateway, f"{url}/-/ready"):
        for db in (store.location, store.location, other):
            assert "Pushed" in command("metrics", "--db", db, "--push", f"{url}/", "--label", "env=a/b c")
        families = text_string_to_metric_families(get(f"{url}/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        assert "no /metrics" in command("metrics", "--db", other, "--push", f"{url}/metrics", expect=2)

    def held(name):
        return sorted(sample.value for sample in samples if sample.name == f"memobs_{name}")

    assert held("entries") == held("recall_tokens_count") == [2, 4]
    assert held("recall_tokens_sum") == [140, 280]
    assert held("decisions_total") == [0] * 6 + [2, 4]
    assert held("never_recalled_ratio") == [0.5, 0.75]
    assert held("golden_hit_ratio") == [pytest.approx(2 / 3)]
    ours = [sample.labels for sample in samples if sample.name == "memobs_entries"]
    assert {(labels["job"], labels["env"], labels["kind"]) for labels in ours} == {("memobs", "a/b c", ODD)}


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ((401, {}), "it wants a login"),
        ((200, "<form>"), "login page"),
        ((302, {}), "redirect"),
        ((503, {}), "its log"),
    ],
)
def test_a_failed_push_is_explained_without_the_password(store, command, answer, said):
    requests = []
    with answering(lambda request: requests.append(request) or answer) as url:
        secret_url = url.replace("//", "//me:hunter%2F2@")
        printed = command("metrics", "--db", store.db.name, "--push", secret_url, expect=2)
    assert said in printed
    assert requests[0].headers["Authorization"] == f"Basic {b64encode(b'me:hunter/2').decode()}"
    printed += command("metrics", "--db", store.db.name, "--push", secret_url, expect=2)
    assert "cannot reach the Pushgateway" in printed
    assert "hunter" not in printed


@given(st.text("ab1:/?#@[]% \n\\é", max_size=8), st.sampled_from(["", ":3000", "/sub/", ":3000/sub"]))
def test_an_address_never_shows_its_password(rest, tail):
    try:
        shown = repr(Address.parse(f"https://me:{rest}hunter{rest}@grafana.test{tail}", "--url"))
    except memobs.MemobsError as error:
        shown = str(error)
    assert "hunter" not in shown
    assert shown.startswith(("--url must", f"Address(url='https://grafana.test{tail.rstrip('/')}')"))


def test_a_backfill_ends_where_a_scrape_begins(any_store):
    record_traffic(at=START)
    store_run(any_store.db, at=START + 2 * HOUR + 1)
    history = Backfill(
        any_store.db, config_file.Config(), 0, START + 9 * HOUR, START + 9 * HOUR, {"job": "memobs"}
    )
    assert (history.start, history.end) == (START, START + 6 * HOUR)
    samples = [s for f in text_string_to_metric_families("".join(history.chunks())) for s in f.samples]

    def series(name, **labels):
        return [s.value for s in samples if s.name == name and labels.items() <= s.labels.items()]

    assert series("memobs_entries", kind=ODD, job="memobs")[::6] == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 4, 4, 4]
    assert series("memobs_decisions_total", op="ADD")[::6] == [0, 0, 1, 2, 2, 2, 3, 4, 4, 4, 4, 4, 4]
    assert series("memobs_recall_tokens_sum")[:25:6] == [0, 35, 70, 105, 140]
    assert len(series("memobs_golden_hit_ratio")) == 3 * 12 + 1
    past = {metric.name.removesuffix("_total") for metric in catalogue() if metric.has_past}
    for family in prometheus.read_families(any_store.db, config_file.Config()):
        for sample in family.samples if family.name in past - {"memobs_check_firing"} else ():
            assert series(sample.name, **sample.labels)[-1] == pytest.approx(sample.value), sample


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--since", "2d"], "go with --backfill"),
        (["--label", "a=b"], "goes with --push or --backfill"),
        (["--backfill", "x", "--label", "1=b"], "must be NAME=VALUE"),
        (["--backfill", "x", "--label", "system=b"], "would hide a label"),
        (["--backfill", "x", "--since", "soon"], "is not a duration"),
        (["--backfill", "x", "--until", "2020-01-01"], "has no history in that time"),
        (["--backfill", "no/x", "--since", "2h", "--until", "2026-03-01T05:00"], "No such file"),
        (["--backfill", "memobs.db", "--since", "2h", "--until", "2026-03-01T05:00"], "is no backfill"),
        (["--push", "gateway:9091"], "--push must look like http://"),
    ],
)
def test_bad_options_are_named_and_write_nothing(store, command, tmp_path, options, said):
    record_traffic(at=START)
    assert said in command("metrics", "--db", store.db.name, *options, expect=2)
    assert not (tmp_path / "x").exists()
    assert store.metric("memobs_entries") == 4
