"""What the agent answers to those who post events. Every server here is the test's own, on loopback."""

import gzip
import socket
import time
from contextlib import ExitStack

import pytest

from memobs.core import protocol
from memobs.core.errors import MemobsError
from memobs.server.web import ingest
from memobs.store import open_database
from tests.support import cli
from tests.support.agent import body_of, ingesting, post
from tests.support.browser import serving
from tests.support.otlp import receiving
from tests.support.servers import eventually, get

AT = round(time.time()) - 60
ADD = {"type": "decision", "at": AT, "op": "ADD", "id": "m1", "text": "Likes oolong", "owner": "ann"}
RECALL = {"type": "recall", "at": AT + 1, "query": "tea", "hits": [{"id": "m1"}], "owner": "ann"}


@pytest.fixture
def url(store):
    with ingesting(store.db.name) as url:
        yield url


def test_the_reply_names_each_bad_line_and_the_good_ones_are_kept(any_store):
    with ingesting(any_store.location) as url:
        reply = post(
            url, body_of(ADD, "{oops", "", ADD | {"op": "MERGE"}, RECALL | {"colour": 1}) + b"\n\xff"
        )
    assert reply.status_code == 200
    said = reply.json()
    assert (said["stored"], said["already_there"], said["ignored_keys"]) == (2, 0, ["colour"])
    assert [line["line"] for line in said["bad"]] == [2, 4, 6]
    for line, cause in zip(
        said["bad"], ("not valid JSON", "'MERGE' is not one of", "not UTF-8"), strict=True
    ):
        assert cause in line["error"]
    assert any_store.live == {("ann", "m1"): 1}


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        (b"{}", {}, 400, "type: expected one of"),
        (b"[" + body_of(ADD) + b"]", {}, 400, "is a JSON array"),
        (body_of(ADD), {"Memobs_Batch": "number=1"}, 400, "needs a sender"),
        (body_of(ADD), {"Memobs_Batch": "sender=a,number=-1"}, 400, "whole number"),
        (gzip.compress(body_of(ADD))[:-9], {"Content_Encoding": "gzip"}, 400, "not whole gzip"),
        (body_of(ADD), {"Content_Encoding": "br"}, 415, "plain or gzipped"),
        # The three types that a form or a script may send to another site without asking first.
        (body_of(ADD), {"Content_Type": "text/plain"}, 415, "application/x-ndjson"),
        (body_of(ADD), {"Content_Type": "application/x-www-form-urlencoded"}, 415, "application/x-ndjson"),
        (body_of(ADD), {"Content_Type": "multipart/form-data"}, 415, "application/x-ndjson"),
        (body_of(ADD), {"Origin": "null"}, 403, "a web page cannot"),
        (b'{"type":"outcome","x":' + b"[" * 10**5 + b"]" * 10**5 + b"}", {}, 413, "limit of 32"),
        (b"\n" * (protocol.MAX_LINES + 1), {}, 413, "100,000 lines"),
        (b'{"x":[' + b"0," * protocol.MAX_VALUES + b"0]}", {}, 413, "2,500,000 values"),
        (body_of(RECALL | {"hits": ["a"] * (protocol.MAX_ITEMS + 1)}), {}, 413, "250,000 memories"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_says_why_and_stores_nothing(url, store, body, headers, status, cause):
    reply = post(url, body, **headers)
    assert (reply.status_code, cause in reply.text) == (status, True), reply.text
    assert store.traces == store.decisions == []


def test_a_body_is_limited_as_it_is_sent_and_unpacked(url):
    blank = b" " * 2**20
    for body, headers, cause in (
        (blank * 33, {}, "32 MiB as it is sent"),
        (iter([blank] * 33), {}, "32 MiB as it is sent"),
        (gzip.compress(blank) * 1000, {"Content_Encoding": "gzip"}, "64 MiB unpacked"),
    ):
        reply = post(url, body, **headers)
        assert (reply.status_code, cause in reply.text) == (413, True)


@pytest.mark.parametrize("limit", [{"MAX_REQUESTS": 2}, {"MAX_BYTES": 2_000}])
def test_beyond_the_work_in_flight_a_sender_is_told_to_come_back(url, store, monkeypatch, limit):
    monkeypatch.setattr(ingest, *limit.copy().popitem())
    head = b"POST /v1/events HTTP/1.1\r\nHost: a\r\nContent-Type: application/x-ndjson\r\n"
    head += b"Content-Length: 9999\r\n\r\n"
    with ExitStack() as slow_senders:
        for _ in range(2):
            connection = socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])))
            slow_senders.enter_context(connection).sendall(head + b" " * 1_000)
        get(f"{url}/healthz")  # By its answer, the server has read what came before.
        reply = post(url, body_of(ADD))
        assert (reply.status_code, reply.headers["Retry-After"]) == (429, "1")
        assert get(f"{url}/metrics").is_success
    eventually(lambda: post(url, body_of(ADD)).is_success)
    assert len(store.decisions) == 1


@pytest.mark.parametrize("headers", [{}, {"Memobs_Batch": "sender=web-1,number=7,lost.buffer_full=3"}])
def test_a_batch_sent_twice_counts_once_even_to_another_agent(any_store, headers):
    body = body_of(ADD, RECALL, RECALL)
    with ingesting(any_store.location) as one, ingesting(any_store.location) as other:
        replies = [
            post(one, body, **headers),
            post(one, body, **headers),
            post(other, gzip.compress(body), Content_Encoding="gzip", **headers),
        ]
    assert [(r.json()["stored"], r.json()["already_there"]) for r in replies] == [(3, 0), (0, 3), (0, 3)]
    assert any_store.live == {("ann", "m1"): 2}
    assert any_store.metric("memobs_events_dropped_total") == (3 if headers else 0)


def test_a_posted_file_is_not_imported_again(url, store, tmp_path):
    (tmp_path / "events.jsonl").write_bytes(
        body := b"\xef\xbb\xbf" + body_of(ADD, RECALL).replace(b"\n", b"\r\n")
    )
    assert post(url, body).json()["stored"] == 2
    cli("import", "events.jsonl", "--db", store.location)
    assert (len(store.decisions), len(store.traces)) == (1, 1)


def test_without_the_flag_the_server_takes_no_events(store):
    with serving(store.db.name) as url:
        reply = post(url, body_of(ADD))
    assert (reply.status_code, "--ingest" in reply.text, store.decisions) == (404, True, [])


def test_the_ingest_token_writes_and_cannot_read(store):
    with ingesting(store.db.name, token="reader", ingest_token="writer") as url:
        for path in (protocol.EVENTS_PATH, protocol.KEY_PATH):
            tried = [
                post(url, body_of(ADD), path, Authorization=f"Bearer {token}") for token in ("x", "reader")
            ]
            assert [reply.status_code for reply in (post(url, b"", path), *tried)] == [401] * 3
        assert store.decisions == []
        assert post(url, body_of(ADD), Authorization="Bearer writer").json()["stored"] == 1
        pages = [
            get(f"{url}/memories", headers={"Authorization": f"Bearer {t}"}) for t in ("writer", "reader")
        ]
        assert [page.status_code for page in pages] == [401, 200]


def test_it_does_not_start_unguarded(store):
    with pytest.raises(MemobsError, match="needs a token"), ingesting(store.location, host="0.0.0.0"):
        pass
    with pytest.raises(MemobsError, match="must differ"), ingesting(store.location, "a", ingest_token="a"):
        pass


def test_while_the_database_is_locked_a_sender_is_told_to_come_back(url, store, monkeypatch):
    monkeypatch.setattr("memobs.server.intake.from_request._LOCK_TIMEOUT", 0.05)
    with open_database(store.location) as db, db.writing():
        reply = post(url, body_of(ADD))
    assert (reply.status_code, reply.headers["Retry-After"]) == (503, "1")
    assert store.location not in reply.text
    assert post(url, body_of(ADD)).json()["stored"] == 1


def test_the_agents_own_settings_apply_to_what_it_is_sent(store):
    key = "sk-proj-4eC39HqLyjWDarjtT1zdp7dcAbCdEfGh12345678"
    with ingesting(store.location, redact=["oolong"]) as url:
        reply = post(url, body_of(ADD | {"reason": f"has {key}"}, ADD | {"op": key}))
    assert [(d.text_after, d.reason) for d in store.decisions] == [("Likes [REDACTED]", "has [REDACTED]")]
    assert "4eC39" not in reply.text


def test_a_line_with_a_traceparent_gets_a_span_in_that_trace(store, monkeypatch):
    with receiving("http/protobuf") as receiver, ingesting(store.location) as url:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.environment["OTEL_EXPORTER_OTLP_ENDPOINT"])
        post(url, body_of(RECALL | {"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01"}))
        (span,) = eventually(lambda: receiver.spans)
    assert (span.trace_id.hex(), span.parent_span_id.hex()) == ("ab" * 16, "cd" * 8)
