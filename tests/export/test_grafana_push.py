"""``memobs grafana push``, with the real grafana-client in an environment of its own, against a mock."""

import json
import os
import ssl
import subprocess
import sys
import threading
from base64 import b64encode
from importlib.util import find_spec

import pytest

from tests.support import ROOT, missing, program
from tests.support.grafana import MockGrafana, routes
from tests.support.http import answering

TOKEN = "hunter2-token"
PROMETHEUS = ("--prometheus-url", "http://prometheus:9090")

# One interpreter runs every push, since starting one for each would take most of the time.
RUNNER = """
import contextlib, io, json, os, sys
from memobs.cli import main

for line in sys.stdin:
    sys.argv[1:], variables = json.loads(line)
    os.environ.update(variables)
    with contextlib.redirect_stdout(printed := io.StringIO()), contextlib.redirect_stderr(printed):
        try:
            main()
        except SystemExit as exit:
            status = exit.code
    print(json.dumps([status, printed.getvalue()]), flush=True)
"""


@pytest.fixture(scope="module")
def runner():
    python = os.environ.get("GRAFANA_CLIENT_PYTHON") or (find_spec("grafana_client") and sys.executable)
    if not python:
        missing("GRAFANA_CLIENT_PYTHON, a Python that has memobs[grafana]")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([python, "-c", RUNNER], cwd=ROOT, text=True, **pipes) as process:
        yield process


@pytest.fixture
def grafana():
    mock = MockGrafana(f"Bearer {TOKEN}")
    with answering(mock) as mock.url:
        yield mock
    assert mock.violations == []


@pytest.fixture
def push(runner, grafana):
    def run(*options, expect=0, url=None, **variables):
        arguments = ["grafana", "push", "--url", url or grafana.url, *options]
        defaults = {"GRAFANA_TOKEN": TOKEN, "SSL_CERT_FILE": ""}
        print(json.dumps([arguments, defaults | variables]), file=runner.stdin, flush=True)
        status, printed = json.loads(runner.stdout.readline())
        assert status == expect, printed
        assert "hunter2" not in printed
        return printed

    return run


def test_a_second_push_changes_nothing(push, grafana):
    assert push(*PROMETHEUS, "--org", "2").count("Created") == 4
    assert grafana.homes == {"memobs-health": "memobs", "memobs-diagnosis": "memobs"}
    assert grafana.datasources["memobs-prometheus"]["url"] == "http://prometheus:9090"
    chosen = grafana.dashboards["memobs-health"]["templating"]["list"][0]["current"]["value"]
    assert (chosen, grafana.requests[0].headers["X-Grafana-Org-Id"]) == ("memobs-prometheus", "2")
    grafana.writes.clear()
    for options in ([], ["--overwrite"]):
        assert push(*PROMETHEUS, *options).count("Unchanged") == 4
    assert grafana.writes == []


def test_its_own_older_dashboards_are_updated_again_and_again(push, grafana):
    push()
    for version in (2, 3):
        grafana.dashboards["memobs-health"]["panels"].pop()
        assert "Updated    the dashboard Memory health" in push()
        assert grafana.dashboards["memobs-health"]["version"] == version


def test_an_edit_is_kept_unless_told_otherwise(push, grafana):
    push(*PROMETHEUS)
    grafana.edit("memobs-health", title="Ours")
    grafana.datasources["memobs-prometheus"] |= {"url": "http://thanos", "jsonData": {"timeInterval": "1m"}}
    del grafana.dashboards["memobs-diagnosis"]

    printed = push(*PROMETHEUS, expect=1)
    assert (printed.count("Kept "), printed.count("Created"), "--overwrite" in printed) == (2, 1, True)
    assert grafana.dashboards["memobs-health"]["title"] == "Ours"
    assert grafana.datasources["memobs-prometheus"]["url"] == "http://thanos"

    assert push(*PROMETHEUS, "--overwrite").count("Updated") == 2
    assert grafana.dashboards["memobs-health"]["title"] == "Memory health"
    source = grafana.datasources["memobs-prometheus"]
    assert (source["url"], source["jsonData"]) == ("http://prometheus:9090", {"timeInterval": "1m"})


def test_an_edit_made_during_the_push_is_kept(push, grafana):
    push()
    grafana.dashboards["memobs-health"]["panels"].pop()
    grafana.before["update_dashboard"] = lambda: grafana.edit("memobs-health", title="Ours")
    assert "Kept" in push(expect=1)
    assert grafana.dashboards["memobs-health"]["title"] == "Ours"


def test_an_existing_data_source_is_used_only_if_it_is_a_prometheus(push, grafana):
    assert "no data source with the uid main" in push("--datasource", "main", expect=2)
    grafana.datasources["main"] = {"uid": "main", "name": "Main", "type": "loki"}
    assert "is not a Prometheus" in push("--datasource", "main", "--overwrite", expect=2)
    grafana.datasources["main"]["type"] = "prometheus"
    push("--datasource", "main", "--folder", "agents")
    assert grafana.writes == ["create_folder", "create_folder", "update_dashboard", "update_dashboard"]


@pytest.mark.parametrize("status", [409, 412])
def test_a_folder_that_someone_made_meanwhile_is_used(push, grafana, status):
    grafana.before["create_folder"] = lambda: grafana.folders.update(memobs={"uid": "memobs"}) or (status, {})
    assert "Unchanged  the folder memobs" in push()


def test_a_folder_of_the_same_name_is_not_mistaken_for_it(push, grafana):
    grafana.folders["abc"] = {"uid": "abc", "title": "memobs"}
    assert "give its uid" in push(expect=2)
    push("--folder", "abc")


def test_a_sub_path_and_a_password(push, grafana):
    grafana.prefix = "/tools/grafana"
    grafana.authorization = f"Basic {b64encode('admin:hunter2/密'.encode()).decode()}"
    url = grafana.url.replace("//", "//admin:hunter2%2F%E5%AF%86@")
    assert f"{grafana.url}/tools/grafana/d/memobs-health" in push(
        url=f"{url}/tools/grafana", GRAFANA_TOKEN=""
    )
    assert "check the URL and its sub-path" in push(url=url, GRAFANA_TOKEN="", expect=2)


def test_every_failure_in_the_specification_is_explained(push, grafana):
    advice = {401: "token or password is wrong", 403: "Editor role", 500: "see its log"}
    harmless = {("get_folder", 403), ("update_dashboard", 412), ("create_folder", 409)}
    tried = 0
    for route in routes():
        call = route["call"].partition(".")[2]
        for status in route["statuses"][1:] if call != "add_annotation" else ():
            if (status == 404 and route["method"] == "GET") or (call, status) in harmless:
                continue
            for kept in (grafana.folders, grafana.datasources, grafana.dashboards):
                kept.clear()
            if call == "update_datasource_by_uid":
                grafana.datasources["memobs-prometheus"] = {"type": "prometheus", "url": "http://other"}
            answer = status, {"message": f"because of\n{TOKEN}"}
            grafana.before = {call: lambda answer=answer: answer}
            complaint = push(*PROMETHEUS, "--overwrite", expect=2).splitlines()[-1]
            assert complaint.startswith("memobs: cannot ")
            assert complaint.endswith(f"(HTTP {status}: because of ***)")
            assert advice.get(status, "") in complaint
            tried += 1
    assert tried == 27


@pytest.mark.parametrize(
    "answer", [(200, "<form>Sign in</form>"), (200, []), (200, b"\xff"), (502, "<h1>Bad")]
)
def test_what_is_not_grafana_is_no_success(push, answer):
    with answering(lambda request: answer) as url:
        assert "memobs: cannot read the folder memobs" in push(url=url, expect=2)
    assert "there is no connection" in push(url=url.replace("//", "//me:hunter2@"), expect=2)


def test_a_missing_or_mangled_token_and_a_mangled_url(push, grafana):
    assert "put a service account's token in GRAFANA_TOKEN" in push(GRAFANA_TOKEN="", expect=2)
    assert "the token alone" in push(GRAFANA_TOKEN=f"Bearer {TOKEN}", expect=2)
    assert "percent-encode" in push(url=grafana.url.replace("//", "//admin:1/hunter2@"), expect=2)
    push(GRAFANA_TOKEN=f"{TOKEN}\r\n")


def test_a_grafana_that_does_not_answer(push, grafana):
    release = threading.Event()
    grafana.before["get_folder"] = lambda: release.wait() and None
    try:
        assert "no answer within 1 s" in push("--timeout", "1", expect=2)
    finally:
        release.set()


def test_a_private_authority_must_be_named(push, grafana, tmp_path):
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=grafana -addext subjectAltName=IP:127.0.0.1"
    files = ["-keyout", "key.pem", "-out", "cert.pem"]
    subprocess.run([program("openssl"), *request.split(), *files], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert.pem", "key.pem")
    with answering(grafana, tls) as url:
        assert "TLS failed" in push(url=url, expect=2)
        push(url=url, SSL_CERT_FILE=str(tmp_path / "cert.pem"))


def test_without_the_extra_it_says_what_to_install(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "grafana_client", None)
    assert "[grafana] extra" in command("grafana", "push", "--url", "http://grafana.test", expect=2)
