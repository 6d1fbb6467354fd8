"""Real MemPalace, on Chroma. It reads its settings at import, so the tests share one palace, wing by wing."""

import json
import os
import sys
import threading
import uuid
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor

import pytest

import memobs
from memobs.integrations import adapter_for, conformance
from memobs.integrations.hooks import observing
from tests.support.llm import HttpError, ScriptedLLM, bag_of_words
from tests.support.systems import by_turn, concurrently, golden_hits, verdicts, warnings_in

HOME = "Lives in Taipei"


def embed(text):
    if "unembeddable" in text:
        raise HttpError
    return bag_of_words(text)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with ScriptedLLM(embed=embed) as llm, pytest.MonkeyPatch.context() as patch:
        for name, value in {
            "HOME": home,
            "MEMPALACE_PALACE_PATH": home / "palace",
            "MEMPALACE_EMBEDDING_MODEL": "openai-compat",
            "MEMPALACE_EMBEDDING_API_URL": llm.url,
            "MEMPALACE_EMBEDDING_API_MODEL": "scripted",
        }.items():
            patch.setenv(name, str(value))
        # The import reads the command line, and sends standard output to standard error.
        patch.setattr(sys, "argv", ["mempalace"])
        stdout, descriptor = sys.stdout, os.dup(1)
        from mempalace import mcp_server

        sys.stdout = stdout
        os.dup2(descriptor, 1)
        yield mcp_server


@pytest.fixture
def palace(server, store):
    return memobs.instrument(server)


@pytest.fixture
def wing():
    return f"w{uuid.uuid4().hex[:8]}"


def drawers(store, wing):
    return {entry.id: entry.text for entry in store.entries if entry.live and entry.owner == wing}


def test_each_outcome_is_told_apart(palace, wing, store):
    id = palace.tool_add_drawer(wing, "home", HOME)["drawer_id"]
    palace.tool_add_drawer(wing=wing, room="home", content=HOME)
    palace.tool_update_drawer(id, content="Lives in Tokyo")
    palace.tool_update_drawer(id, content="Lives in Tokyo")
    palace.tool_delete_drawer(id)

    assert verdicts(store) == [
        "ADD",
        "NOOP duplicate",
        "UPDATE requested",
        "NOOP duplicate",
        "DELETE requested",
    ]
    assert {(d.memory_id, d.owner, d.scope, d.kind) for d in store.decisions} == {(id, wing, "wing", "home")}
    assert [store.decisions[number].text_before for number in (2, 4)] == [HOME, "Lives in Tokyo"]
    assert drawers(store, wing) == {}


def test_a_false_already_exists_is_a_lost_write(palace, wing, store):
    id = palace.tool_add_drawer(wing, "home", HOME)["drawer_id"]
    palace.tool_update_drawer(id, content="Lives in Tokyo")

    assert palace.tool_add_drawer(wing, "home", HOME)["reason"] == "already_exists"
    assert verdicts(store, 2) == ["error lost"]
    assert drawers(store, wing) == {id: "Lives in Tokyo"}


def test_errors_returned_as_values_are_errors(palace, wing, store):
    palace.tool_add_drawer(wing, "home", HOME)
    results = [
        palace.tool_add_drawer("../outside", "home", HOME),
        palace.tool_add_drawer(wing, "home", "unembeddable"),
        palace.tool_update_drawer("nowhere", content=HOME),
        palace.tool_delete_drawer("nowhere"),
        palace.tool_search("unembeddable", wing=wing),
    ]

    assert verdicts(store, 1) == ["error", "error", "error missing", "error missing"]
    assert results[0]["error"] in store.decisions[1].error
    assert [(trace.status, trace.tokens) for trace in store.traces] == [("error", None)]


def test_a_bulk_delete_and_a_move(palace, wing, store):
    gone, moved = (palace.tool_add_drawer(wing, "home", text)["drawer_id"] for text in (HOME, "Has a cat"))
    palace.tool_delete_drawers([gone, "nowhere"])
    palace.tool_update_drawer(moved, wing=f"{wing}x")

    assert verdicts(store, 2) == ["DELETE bulk", "error missing", "UPDATE requested"]
    assert (drawers(store, wing), drawers(store, f"{wing}x")) == ({}, {moved: "Has a cat"})


def test_a_search_is_a_trace_of_the_same_entries(palace, wing, store):
    long = "Taipei has many night markets. " * 60
    ids = {palace.tool_add_drawer(wing, "home", text)["drawer_id"] for text in (HOME, long)}
    found = palace.tool_search("Taipei", wing=wing)["results"]

    [trace] = store.traces
    assert {hit.id for hit in trace.hits} == drawers(store, wing).keys() == ids
    assert (trace.owner, trace.stale, trace.hits[0].score) == (wing, 0, pytest.approx(found[0]["similarity"]))


def test_the_inventory_goes_past_the_page_limit_with_whole_texts(server, wing, store):
    texts = [f"fact {number}" for number in range(104)] + ["A long story. " * 30 + "The end."]
    for text in texts:
        server.tool_add_drawer(wing, "home", text)
    palace = memobs.instrument(server)

    assert sorted(drawers(store, wing).values()) == sorted(texts)
    palace.tool_diary_write("bot", "A quiet day.", wing=wing)
    assert (len(drawers(store, wing)), verdicts(store)) == (106, ["unknown bulk"])


def test_concurrent_threads_keep_their_own_outcomes(server, palace, wing, store):
    ids = [server.tool_add_drawer(wing, "home", f"fact {number}")["drawer_id"] for number in range(8)]
    steps = [
        lambda number: palace.tool_add_drawer(wing, "home", f"new fact {number}"),
        lambda number: palace.tool_add_drawer(wing, "home", f"fact {number}"),
        lambda number: palace.tool_update_drawer(ids[number], content=f"changed {number}"),
        lambda number: palace.tool_delete_drawer(ids[number]),
    ]
    one_writer = threading.Lock()  # As in MemPalace's own server: it refuses a write during another.

    def step(number):
        with one_writer:
            return steps[number % 4](number)

    results = concurrently(step, 8)

    assert [result.get("error") for result in results] == [None] * 8

    outcomes = ["ADD", "NOOP duplicate", "UPDATE requested", "DELETE requested"]
    assert by_turn(store) == {f"t{number}": [outcomes[number % 4]] for number in range(8)}


def test_a_listing_never_makes_a_call_fail(server, palace, wing):
    done = threading.Event()

    def keep_listing():
        while not done.is_set():
            adapter_for(server).list(wing)

    with ThreadPoolExecutor(1) as pool:
        listing = pool.submit(keep_listing)
        results = [palace.tool_add_drawer(wing, "home", f"note {number}") for number in range(40)]
        results.append(palace.tool_status())
        done.set()
    assert [result.get("error") for result in results] == [None] * 41
    listing.result()


def test_the_mcp_server_is_observed_through_its_table_of_tools(server, palace, wing, store, monkeypatch):
    for tool in server.TOOLS.values():
        monkeypatch.setitem(tool, "handler", getattr(palace, tool["handler"].__name__))
    call = {"name": "mempalace_add_drawer", "arguments": {"wing": wing, "room": "home", "content": HOME}}
    reply = server.handle_request({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})

    added = json.loads(reply["result"]["content"][0]["text"])
    assert [(d.op, d.memory_id) for d in store.decisions] == [("ADD", added["drawer_id"])]


def test_a_result_of_a_new_shape_gives_unknown(server, palace, wing, store, caplog, monkeypatch):
    monkeypatch.setattr(server, "tool_add_drawer", lambda *args: {"filed": True})

    assert [palace.tool_add_drawer(wing, "home", HOME) for _ in range(2)] == [{"filed": True}] * 2
    assert verdicts(store) == ["unknown"] * 2
    assert len(warnings_in(caplog)) == 1


def test_it_is_a_golden_target_and_its_adapter_conforms(server, wing):
    for text in (HOME, "Allergic to peanuts"):
        adapter_for(server).write(text, wing)
    cases = [{"query": query, "owner": wing, "expected_text": HOME} for query in ("Taipei", "peanuts")]

    assert golden_hits(server, cases) == [True, False]
    assert conformance.check(server, entries=15) == []


def test_a_drawer_of_another_wing_is_a_leak_unless_all_wings_were_asked_for(
    server, palace, wing, store, monkeypatch
):
    search = server.tool_search
    server.tool_add_drawer(f"{wing}_other", "general", "The spare key is under the mat")
    with memobs.turn(owner="nobody_with_a_wing"):
        palace.tool_search("The spare key is under the mat", limit=1)
    monkeypatch.setattr(server, "tool_search", lambda query, limit, wing: search(query, limit))
    palace.tool_search("The spare key is under the mat", limit=1, wing=wing)
    assert [trace.cross_owner for trace in store.traces] == [0, 1]


def test_a_search_of_all_wings_leaks_the_wings_of_other_users_alone(palace, wing, store):
    ana, bob, docs = (f"{wing}_{name}" for name in ("ana", "bob", "docs"))
    palace.tool_add_drawer(docs, "general", "Kayaks need paddles")
    for user, text in ((ana, "Kayaks scare Ana"), (bob, "Bob hoards marzipan")):
        with memobs.turn(owner=user):
            palace.tool_add_drawer(user, "general", text)
    for user, query, limit in ((ana, "marzipan", 1), (ana, "Kayaks", 2), (None, "marzipan", 1)):
        with memobs.turn(owner=user):
            palace.tool_search(query, limit=limit)

    found = [({hit.owner for hit in trace.hits}, trace.cross_owner) for trace in store.traces]
    assert found == [({bob}, 1), ({ana, docs}, 0), ({bob}, 0)]


def test_only_the_latest_users_are_remembered(palace, wing, store, monkeypatch):
    monkeypatch.setattr(observing, "_users", OrderedDict())
    monkeypatch.setattr(observing, "MAX_USERS", 2)
    palace.tool_add_drawer(wing, "general", "Collects theremins")
    for user in (f"acme::{wing}", "ana", "eve"):
        with memobs.turn(owner=user):
            palace.tool_search("Collects theremins", limit=1)

    assert [trace.cross_owner for trace in store.traces] == [0, 1, 0]
