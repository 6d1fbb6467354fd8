"""Real Mem0. The same tests run on 2.x here, and on 1.x in an environment of its own."""

import asyncio
import copy
import os
import re
import subprocess
import threading

import pytest

import memobs
from memobs.core import clock
from memobs.integrations import adapter_for, conformance
from memobs.integrations.mem0 import writes
from tests.support import ROOT, missing, module
from tests.support.llm import HttpError, bag_of_words, prompt_of
from tests.support.mem0 import extracted, mem0_config
from tests.support.systems import Blocking, by_turn, concurrently, golden_hits, locked, verdicts, warnings_in

V1 = writes.major_version() == "1"
HOME, FOOD = "Lives in Taipei", "Is allergic to peanuts"


def event(op, text, id="9"):
    return {"id": id, "text": text, "event": op}


def adding(*facts):
    if V1:
        return {"facts": facts}, {"memory": [event("ADD", fact) for fact in facts]}
    return (extracted(*facts),)


def repeating(fact):
    return ({"facts": [fact]}, {"memory": [event("NONE", fact, "0")]}) if V1 else (extracted(fact),)


NOTHING = {"facts": []} if V1 else extracted()


def whose(**ids):
    return ids if V1 else {"filters": ids}


@pytest.fixture(params=["Memory", "AsyncMemory"])
def native(request, llm, tmp_path):
    return make(request.param, llm, tmp_path)


def make(name, llm, folder):
    config = mem0_config(llm, folder)
    client = config["vector_store"]["config"]["client"] = module("qdrant_client").QdrantClient(":memory:")
    # Embedded Qdrant can lose one of two inserts, and AsyncMemory 1.x makes them side by side.
    client.upsert = locked(threading.Lock(), client.upsert)
    return getattr(module("mem0"), name)(module("mem0.configs.base").MemoryConfig(**config))


@pytest.fixture
def memory(native, store):
    return Blocking(memobs.instrument(native))


def plant(memory, text=HOME, **ids):
    return memory.add(text, infer=False, **(ids or {"user_id": "ana"}))["results"][0]["id"]


def fill(native, count, **payload):
    """Straight into the vector store, which is quick."""
    ids = [f"00000000-0000-0000-0000-{number:012}" for number in range(count)]
    payloads = [{"data": f"fact {number}", "user_id": "ana", **payload} for number in range(count)]
    native.vector_store.insert([bag_of_words("fact")] * count, payloads, ids)


def failing(*args, **kwargs):
    raise OSError("the disk is full")


def test_an_empty_result_is_told_apart(memory, llm, store):
    llm.say(*adding(HOME), *repeating(HOME), NOTHING, "Sorry, I cannot help.", {"wrong": [HOME]}, "")
    results = [memory.add(f"message {number}", user_id="ana") for number in range(6)]

    assert results[1:] == [{"results": []}] * 5
    assert verdicts(store) == ["ADD", "NOOP duplicate", "NOOP empty"] + ["error unparsable"] * 3
    added, repeated, small_talk, *_ = store.decisions
    assert added.memory_id == repeated.memory_id == results[0]["results"][0]["id"]
    assert (added.text_after, added.owner, added.scope, added.kind) == (HOME, "ana", "user", "fact")
    assert (small_talk.text_after, small_talk.owner) == ("message 2", "ana")
    assert store.metric("memobs_decisions_total", op="NOOP") == 2
    assert len(llm.requests) == (8 if V1 else 6)


def test_each_fact_of_a_write_gets_its_own_decision(memory, llm, store):
    known = plant(memory)
    if V1:
        llm.say({"facts": [HOME, FOOD]}, {"memory": [event("NONE", HOME, "0"), event("ADD", "No peanuts")]})
    else:
        llm.say(extracted(HOME, FOOD))
    memory.add("both", user_id="ana")

    assert verdicts(store, 1) == ["ADD", "NOOP duplicate"]
    assert store.decisions[2].memory_id == known


def test_an_llm_error_passes_through_and_is_no_noop(memory, llm, store):
    llm.say(HttpError())
    with pytest.raises(Exception, match="a scripted failure") as raised:
        memory.add("anything", user_id="ana")

    assert verdicts(store) == ["error"]
    assert store.decisions[0].error.startswith(type(raised.value).__name__)


def test_a_fact_that_cannot_be_embedded_is_lost(memory, llm, store):
    def embed(text):
        if text == FOOD:
            raise HttpError
        return bag_of_words(text)

    llm.embed = embed
    llm.say({"facts": [HOME, "No peanuts"]}, adding(HOME, FOOD)[1]) if V1 else llm.say(*adding(HOME, FOOD))

    assert [entry["memory"] for entry in memory.add("both", user_id="ana")["results"]] == [HOME]
    assert verdicts(store) == ["ADD", "error lost"]
    assert store.decisions[1].text_after == FOOD
    assert len(store.live) == 1


def test_a_fact_that_the_vector_store_refuses_is_lost(native, memory, llm, store):
    insert = native.vector_store.insert
    native.vector_store.insert = lambda **row: (
        failing() if any(payload["data"] == FOOD for payload in row["payloads"]) else insert(**row)
    )
    llm.say(*adding(HOME, FOOD))
    memory.add("both", user_id="ana")

    assert verdicts(store) == ["ADD", "error lost"]
    assert store.decisions[1].error == "OSError: the disk is full"
    assert [entry.text for entry in store.entries if entry.live] == [HOME]


def test_updates_and_deletes_carry_the_real_text_and_owner(memory, store):
    id = plant(memory)
    memory.update(id, "Lives in Tokyo")
    memory.update(id, "Lives in Tokyo")
    memory.delete(id)
    with pytest.raises(ValueError, match="not found"):
        memory.delete(id)

    assert verdicts(store, 1) == ["UPDATE requested", "NOOP duplicate", "DELETE requested", "error missing"]
    _, updated, _, deleted, _ = store.decisions
    assert (updated.text_before, updated.text_after, updated.owner) == (HOME, "Lives in Tokyo", "ana")
    assert (deleted.text_before, deleted.owner) == ("Lives in Tokyo", "ana")
    assert store.live == {}


def test_delete_all_records_what_really_went(native, store):
    fill(native, 130)
    memory = Blocking(memobs.instrument(native))
    plant(memory, user_id="bo")
    assert len(store.live) == 131
    memory.delete_all(user_id="ana")

    left = {row.id for row in native.vector_store.list(None, 1000)[0]}
    assert len(left) == (31 if V1 else 1)
    assert verdicts(store, 1) == ["DELETE bulk"] * (131 - len(left))
    assert {id for _, id in store.live} == left


def test_a_reset_empties_the_inventory(llm, store, tmp_path):
    memory = memobs.instrument(make("Memory", llm, tmp_path))
    plant(memory)
    assert len(store.live) == 1
    memory.reset()

    assert store.live == {}


def test_a_search_is_a_trace_and_the_searches_inside_a_write_are_not(memory, llm, store):
    llm.say(*adding(HOME, FOOD))
    memory.add("both", user_id="ana", metadata={"kind": "profile"})
    found = memory.search("Lives in Taipei, allergic", **whose(user_id="ana"))["results"]

    [trace] = store.traces
    assert (trace.query, trace.owner) == ("Lives in Taipei, allergic", "ana")
    assert [hit.text for hit in trace.hits] == [HOME, FOOD]
    assert [(hit.id, hit.score) for hit in trace.hits] == [
        (h["id"], pytest.approx(h["score"])) for h in found
    ]
    assert store.metric("memobs_entries", scope="user", kind="profile") == 2
    assert list(store.live.values()) == [1, 1]


def test_an_entry_has_one_owner_however_it_is_found(memory, store):
    personal, shared = plant(memory, user_id="ana", agent_id="bot"), plant(memory, agent_id="bot")
    with memobs.turn(owner="ana"):
        memory.search(HOME, **whose(agent_id="bot"))

    assert store.live == {("ana", personal): 1, ("bot", shared): 1}
    assert store.traces[0].cross_owner == 0
    assert store.metric("memobs_entries", scope="agent") == 1


def test_the_inventory_goes_past_the_page_limits(llm, store, tmp_path):
    native = make("Memory", llm, tmp_path)
    fill(native, 1030)
    memory = memobs.instrument(native, system="mem0")

    assert store.metric("memobs_entries", system="mem0") == 1030
    assert len(adapter_for(memory).list("ana")) == 1030
    assert adapter_for(native).list("bo") == []


@pytest.mark.parametrize("updated", [None, "2024-03-01T09:30:00-08:00"])
def test_a_listing_gives_the_stores_own_date(llm, store, tmp_path, updated):
    native, created = make("Memory", llm, tmp_path), "2023-05-08T13:56:00-07:00"
    fill(native, 1, created_at=created, updated_at=updated)
    memory = memobs.instrument(native)

    assert store.db.query("SELECT written_at FROM memory_entries") == [
        (clock.parse_time(updated or created),)
    ]
    assert [hit.created_at for hit in adapter_for(memory).list("ana")] == [created]


def test_concurrent_writes_keep_their_own_outcomes(native, llm, store):
    for number in range(1, 12, 4):
        plant(Blocking(native), user_id=f"u{number}")
    lock, together = threading.Lock(), threading.Barrier(3)
    for name in ("insert", "search", "list"):  # Embedded Qdrant is not safe for threads.
        setattr(native.vector_store, name, locked(lock, getattr(native.vector_store, name)))

    def respond(request):
        message = re.search(r"message (\d+)", prompt_of(request))
        if message is None:
            return (repeating(HOME) if HOME in prompt_of(request) else adding(FOOD))[1]
        together.wait(60)
        return [adding(FOOD)[0], repeating(HOME)[0], NOTHING, "not JSON"][int(message[1]) % 4]

    llm.respond, memory = respond, memobs.instrument(native)

    async def in_task(number):
        await memory.add(f"message {number}", user_id=f"u{number}")

    if type(native).__name__ == "Memory":
        concurrently(lambda number: memory.add(f"message {number}", user_id=f"u{number}"), 12)
    else:
        asyncio.run(concurrently(in_task, 12))

    outcomes = ["ADD", "NOOP duplicate", "NOOP empty", "error unparsable"]
    assert by_turn(store) == {f"t{number}": [outcomes[number % 4]] for number in range(12)}
    assert all(decision.owner[1:] == decision.turn[1:] for decision in store.decisions)


def test_a_moved_hook_gives_unknown_and_one_warning(llm, store, tmp_path, caplog):
    native = make("Memory", llm, tmp_path)
    # Bound to the object itself, the inner step is out of the hooks' sight, as in a rewritten version.
    native._add_to_vector_store = native._add_to_vector_store
    memory = memobs.instrument(native)
    llm.say(*adding(HOME), *repeating(HOME), NOTHING)
    for _ in range(3):
        memory.add("message", user_id="ana")

    assert verdicts(store) == ["ADD", "unknown", "unknown"]
    assert store.decisions[0].evidence == "returned"
    assert len(store.live) == 1
    [warning] = warnings_in(caplog)
    assert "Mem0's add does not work as in the versions" in warning


def test_replies_of_an_unknown_major_version_are_not_judged(memory, llm, store, monkeypatch):
    monkeypatch.setattr(writes, "major_version", lambda: "3")
    llm.say(*adding(HOME), {"memories": []})
    for _ in range(2):
        memory.add("message", user_id="ana")

    assert verdicts(store) == ["ADD", "unknown"]


def test_the_original_is_untouched_and_one_call_is_one_event(native, store):
    before = dict(vars(native)), type(native), type(native.llm)
    once = memobs.instrument(native, system="first")
    for memory in (once, memobs.instrument(once), copy.copy(once), memobs.instrument(once, system="second")):
        assert isinstance(memory, type(native))
        plant(Blocking(memory))
    plant(Blocking(native))

    assert [decision.system for decision in store.decisions] == ["first"] * 3 + ["second"]
    assert (vars(native), type(native), type(native.llm)) == before


def test_it_is_a_golden_target(memory, store):
    home, _ = plant(memory), plant(memory, FOOD)
    cases = [{"query": query, "owner": "ana", "expected": home} for query in ("Taipei", "peanuts")]

    assert golden_hits(memory.target, cases) == [True, False]
    assert store.traces == []


def test_the_adapter_conforms(native, llm):
    driver = adapter_for(native)
    driver.write = driver.plant

    assert conformance.check(driver, entries=25) == []


if V1:

    def test_the_second_call_updates_and_deletes(memory, llm, store):
        id = plant(memory)
        moved = {**event("UPDATE", "Lives in Tokyo", "0"), "old_memory": "what the model claims"}
        llm.say({"facts": ["Moved to Tokyo"]}, {"memory": [moved]})
        llm.say({"facts": ["Left Tokyo"]}, {"memory": [event("DELETE", "Lives in Tokyo", "0")]})
        for _ in range(2):
            memory.add("message", user_id="ana")

        assert verdicts(store, 1) == ["UPDATE", "DELETE"]
        assert [(d.memory_id, d.text_before) for d in store.decisions[1:]] == [
            (id, HOME),
            (id, "Lives in Tokyo"),
        ]

    def test_neighbours_marked_none_are_no_noops(memory, llm, store):
        for text in (HOME, "Has a cat", "Plays chess"):
            plant(memory, text)
        unrelated = [event("NONE", "unchanged", str(number)) for number in range(3)]
        llm.say({"facts": [FOOD]}, {"memory": [*unrelated, event("ADD", FOOD)]})
        llm.say({"facts": ["Has a cat at home"]}, {"memory": unrelated})
        for _ in range(2):
            memory.add("message", user_id="ana")

        assert verdicts(store, 3) == ["ADD", "NOOP duplicate"]
        assert store.decisions[4].memory_id == store.decisions[1].memory_id

    @pytest.mark.parametrize(
        ("reply", "verdict"),
        [
            (HttpError(), "error"),
            ("not JSON", "error unparsable"),
            ({"memory": []}, "error lost"),
            ({"memory": [event("UPDATE", HOME, "7")]}, "error missing"),
            ({"memory": [event("NONE", HOME)]}, "NOOP rejected"),
        ],
    )
    def test_what_the_second_call_swallows(memory, llm, store, reply, verdict):
        llm.say({"facts": [HOME]}, reply)

        assert memory.add("message", user_id="ana") == {"results": []}
        assert verdicts(store) == [verdict]
        assert store.decisions[0].text_after == HOME

else:

    def test_a_fact_repeated_within_a_write_is_a_duplicate_of_the_first(memory, llm, store):
        llm.say("```json\n" + '{"memory": [{"text": "A"}, {"text": "A"}, {"txt": "B"}]}' + "\n```")
        memory.add("message", user_id="ana")

        assert verdicts(store) == ["ADD", "NOOP duplicate", "error unparsable"]
        assert store.decisions[0].memory_id == store.decisions[1].memory_id

    def test_a_store_that_refuses_everything_loses_each_fact_once(native, memory, llm, store):
        native.vector_store.insert = failing
        llm.say(*adding(HOME, FOOD))
        with pytest.raises(Exception, match="Failed to insert any"):
            memory.add("message", user_id="ana")

        assert verdicts(store) == ["error lost"] * 2

    def test_expired_entries_are_not_in_the_inventory(native, store):
        fill(native, 2, expiration_date="2020-01-01")
        id = plant(Blocking(native))
        memory = memobs.instrument(native)

        assert store.live == {("ana", id): 0}
        assert len(adapter_for(memory).list(None)) == 1

    def test_a_with_block_gets_the_observed_object(llm, store, tmp_path):
        with memobs.instrument(make("Memory", llm, tmp_path)) as memory:
            plant(memory)

        assert verdicts(store) == ["ADD"]

    def test_all_of_this_on_version_1():
        python = os.environ.get("MEM0_1_PYTHON") or missing("Mem0 1.x: python -m tools.integration_tests")
        command = [python, "-m", "pytest", "-v", "-p", "no:cacheprovider", __file__]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)

        assert done.returncode == 0, done.stdout[-5000:]
        assert "test_the_second_call_updates_and_deletes[Memory] PASSED" in done.stdout
