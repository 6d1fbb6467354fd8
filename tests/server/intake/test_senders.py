"""Senders whose clocks, keys or networks are not as one would wish."""

import re
import socket
import time

import pytest

import memobs
from memobs.core.settings import Settings
from memobs.delivery.client import Client
from memobs.records import concealing
from memobs.store import Measure
from tests.support.agent import body_of, ingesting, post

KEY = "sk-proj-" + "T3BlbkFJ9xQ2mZ7vL4nR8wK1" * 2


@pytest.mark.parametrize("order", [1, -1], ids=["listing first", "writes first"])
def test_writes_from_a_clock_that_is_behind_outlive_the_listing_before_them(store, order):
    def write(op, id, text=None, later=0):
        return {"type": "decision", "at": now - 20 + later, "op": op, "id": id, "text": text, "owner": "ana"}

    now, listed = time.time(), [{"id": id, "text": f"was {id}", "owner": "ana"} for id in ("old", "changed")]
    with ingesting(store.location) as url:
        writes = body_of(write("ADD", "new", "a"), write("DELETE", "old"), write("UPDATE", "changed", "b"))
        for body in [body_of({"type": "inventory", "at": now, "entries": listed}), writes][::order]:
            post(url, body)
        assert {e.id: e.text for e in store.entries if e.live} == {"new": "a", "changed": "b"}
        assert store.totals().of(Measure.VANISHED) == 0
        post(url, body_of({"type": "inventory", "at": time.time(), "entries": [listed[1] | {"text": "b"}]}))
    assert store.totals().of(Measure.VANISHED, "lost") == 1


@pytest.mark.parametrize("error", [-3_600, 45])
def test_a_sender_that_says_what_time_it_is_has_its_times_corrected(store, error):
    theirs = time.time() + error
    with ingesting(store.location) as url:
        line = {"type": "decision", "at": theirs - 1, "op": "NOOP"}
        post(url, body_of(line), Memobs_Batch=f"sender=a,number=1,sent={theirs * 1000:.0f}")
    assert 0 <= time.time() - store.decisions[0].occurred_at / 1e6 < 30


@pytest.mark.parametrize("key", ["user_id", "agent_id"])
def test_a_listing_of_one_user_removes_nobody_elses_entries(store, key):
    adds = [{"type": "decision", "at": 1.7e9, "op": "ADD", "id": "m", "user_id": user} for user in ("a", "b")]
    with ingesting(store.location) as url:
        post(url, body_of(*adds, {"type": "inventory", "at": time.time(), key: "a", "entries": []}))
    assert ("b", "m") in store.live
    assert (("a", "m") in store.live) == (key != "user_id")


@pytest.mark.parametrize(
    ("endpoint", "raw"),
    [
        *((f"http://{host}:9477", True) for host in ("127.0.0.1", "127.8.0.1", "localhost", "[::1]")),
        ("https://memobs.example", True),
        *((f"http://{host}:9477", False) for host in ("memobs", "10.0.0.1", "localhost.example")),
    ],
)
def test_raw_text_goes_only_to_loopback_or_over_tls(endpoint, raw):
    assert concealing.is_needed(Settings(endpoint=endpoint)) != raw


@pytest.mark.parametrize("store_text", [True, False])
def test_over_plain_http_only_what_is_stored_leaves_the_process(store, monkeypatch, store_text):
    sent, exchange, resolve = [], Client._exchange, socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest: resolve("127.0.0.1", *rest))
    monkeypatch.setattr(Client, "_exchange", lambda *given: sent.append(given[2]) or exchange(*given))
    hits = [{"id": f"id {KEY}", "text": f"Likes tea and {KEY}", "card": "number-4111"}]
    with ingesting(store.location, ingest_token="t", store_text=store_text, host="127.0.0.1") as url:
        memobs.configure(endpoint=url.replace("127.0.0.1", "agent.localhost"), ingest_token="t")
        with memobs.turn(f"turn {KEY}", owner=f"owner {KEY}", tags={"key": f"tag {KEY}"}):
            memobs.record_inventory(hits)
            memobs.record_recall(f"what about {KEY}?", hits)
            memobs.assemble(lambda: f"The system prompt. {hits[0]['text']}")()
        assert [trace.injected for trace in store.traces] == [1]
        memobs.shutdown()
    wire = b"".join(sent).decode()
    assert [text for text in (KEY[8:30], "system prompt", "number-4111") if text in wire] == []
    assert ("Likes tea" in wire) == store_text


def test_over_plain_http_the_agents_own_rules_apply_before_a_text_leaves(store, monkeypatch):
    sent, exchange, resolve = [], Client._exchange, socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest: resolve("127.0.0.1", *rest))
    monkeypatch.setattr(Client, "_exchange", lambda *given: sent.append(given[2]) or exchange(*given))
    rules = {"redact": [re.compile(r"mrn-\d+", re.IGNORECASE), str.strip], "max_text": 20}
    with ingesting(store.location, ingest_token="t", host="127.0.0.1", **rules) as url:
        memobs.configure(endpoint=url.replace("127.0.0.1", "agent.localhost"), ingest_token="t")
        memobs.record_decision("ADD", "m", "MRN-12345 is the number of the TAIL", message="I said MRN-777")
        assert [entry.text for entry in store.entries] == ["[REDACTED] is the nu…[truncated]"]
        memobs.shutdown()
    assert re.findall(rb"MRN|TAIL|I said", b"".join(sent)) == [b"I said"]
