"""The terminal, the exposition and the server show the same five curves."""

import json
import socket
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

import memobs
from tests.support import cli, program
from tests.support.servers import get, memobs_serve

HOSTILE = '[bold]"x"\\\x1b[2J\n'


@pytest.fixture
def recorded(store):
    memobs.configure(tokens=len)
    for id in "abcd":
        memobs.record_decision("ADD", id, f"fact {id}", scope="user", kind=HOSTILE)
    memobs.record_decision("NOOP", cause="duplicate")
    memobs.record_recall("q", [{"id": "a", "text": "fact a"}])
    memobs.record_recall("q", [])
    assert memobs.flush(60)
    return store


def samples(text):
    return {
        (sample.name, sample.labels.get("op")): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def test_status_metrics_and_serve_agree(recorded):
    (system,) = json.loads(cli("status", "--json").stdout)["systems"]
    assert (system["entries"], system["never_recalled_ratio"]) == (4, 0.75)
    assert system["last_day"]["decisions"] == {"ADD": 4, "UPDATE": 0, "DELETE": 0, "NOOP": 1}
    assert (system["last_day"]["mean_recall_tokens"], system["last_day"]["noop_ratio"]) == (3, 0.2)
    with memobs_serve() as address:
        served = get(f"http://{address}/metrics").text
    for found in map(samples, (served, cli("metrics").stdout)):
        assert (found["memobs_entries", None], found["memobs_never_recalled_ratio", None]) == (4, 0.75)
        assert (found["memobs_recall_tokens_sum", None], found["memobs_recall_tokens_count", None]) == (6, 2)
        assert {op: n for (name, op), n in found.items() if name == "memobs_decisions_total"} == system[
            "last_day"
        ]["decisions"]


def test_promtool_accepts_the_exposition(recorded):
    checked = subprocess.run(
        [program("promtool"), "check", "metrics"], input=cli("metrics").stdout, text=True, capture_output=True
    )
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")


def test_status_reads_each_curve_and_shows_labels_as_text(recorded):
    shown = cli("status").stdout
    for expected in (
        "Entries",
        "Recall tokens",
        "Golden hit rate",
        "NOOP ratio",
        "Never recalled",
        '[bold]"x"',
    ):
        assert expected in shown
    assert "\x1b" not in shown


def test_serve_reports_a_database_that_has_gone(recorded, tmp_path):
    memobs.shutdown()
    with memobs_serve() as address:
        (tmp_path / "memobs.db").rename(tmp_path / "elsewhere.db")
        assert samples(get(f"http://{address}/metrics").text) == {("memobs_database_up", None): 0}
        assert get(f"http://{address}/healthz").status_code == 503


def test_mistakes_get_one_line_and_exit_2(recorded):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, expected in [
            (["status", "--db", "none.db"], "there is no database at"),
            (["status", "--since", "soon"], "'soon' is not a duration"),
            (["status", "--since", "2999-01-01"], "must be a duration, or a time before"),
            (["status", "--system", "mem0"], "has no system 'mem0'; it has default"),
            (["metrics", "--db", "mysql://ann:hunter2@db/x"], "mysql:// is not supported"),
            (["serve", "--port", taken.getsockname()[1]], "cannot listen on 127.0.0.1"),
        ]:
            (message,) = cli(*arguments, expect=2).stderr.splitlines()
            assert expected in message
