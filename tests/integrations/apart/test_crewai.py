"""The real CrewAI ``Memory`` on LanceDB, with a scripted LLM."""

import asyncio
import re

import pytest

import memobs
from memobs.integrations import adapter_for, conformance
from tests.support import module
from tests.support.llm import HttpError, bag_of_words, prompt_of
from tests.support.systems import firing, golden_hits, verdicts

crewai = module("crewai")
GIVEN = {"categories": [], "importance": 0.5}
OSLO = "Ana lives in a small flat by the harbour in Oslo with her two cats"
FIELDS = {"suggested_scope": "/", "categories": [], "importance": 0.5, "extracted_metadata": {}}


@pytest.fixture
def native(llm, tmp_path, monkeypatch):
    monkeypatch.setenv("CREWAI_STORAGE_DIR", str(tmp_path / "crewai"))
    model = crewai.LLM(model="openai/gpt-4o-mini", base_url=llm.url, api_key="unused", max_retries=0)
    memory = crewai.Memory(
        llm=model, storage=str(tmp_path / "lance"), embedder=lambda texts: list(map(bag_of_words, texts))
    )
    yield memory
    memory.close()


@pytest.fixture
def memory(native, store):
    return memobs.instrument(native)


def plan(insert=False, why="", **actions):
    """Answer about the first stored record in the prompt."""

    def respond(request):
        id = re.search(r"id=(\S+)", prompt_of(request))[1]
        steps = [
            {"action": a, "record_id": id, "new_content": new, "reason": why} for a, new in actions.items()
        ]
        return {"actions": steps, "insert_new": insert, "insert_reason": "it is new" * insert}

    return respond


def test_all_four_ops_with_their_reasons(memory, llm, store):
    first = memory.remember(OSLO, scope="/u/ana", **GIVEN)
    for text, llm.respond in (
        (OSLO, plan(keep=None, why="known already")),
        (f"{OSLO} now", plan(update=f"{OSLO} still", why="adds a detail")),
        (OSLO.replace("Oslo", "Rome") + " still", plan(insert=True, delete=None, why="she has moved")),
    ):
        memory.remember(text, scope="/u/ana", **GIVEN)
    assert [(d.op, d.reason, d.memory_id == first.id, d.owner) for d in store.decisions] == [
        ("ADD", None, True, "ana"),
        ("NOOP", "known already", True, "ana"),
        ("UPDATE", "adds a detail", True, "ana"),
        ("DELETE", "she has moved", True, "ana"),
        ("ADD", "it is new", False, "ana"),
    ]
    assert store.decisions[2].text_before == OSLO
    assert {id for _, id in store.live} == {record.id for record in memory.list_records()}


@pytest.mark.parametrize("reply", [HttpError(400), "I cannot help with that"])
def test_the_duplicate_that_an_llm_failure_inserts_is_told_apart_and_caught(memory, llm, store, reply):
    llm.respond = lambda request: reply
    for _ in range(30):
        with memobs.turn():
            memory.remember(OSLO, scope="/u/ana", **GIVEN)
    assert verdicts(store) == ["ADD"] + ["ADD unparsable"] * 29
    assert firing(store) >= {"duplicates", "write_failures"}


@pytest.mark.parametrize(("ana", "anabel"), [("/u/ana", "/u/anabel"), ("/client/acme", "/client/acme-west")])
def test_a_scope_that_is_a_prefix_of_another_leaks(memory, store, ana, anabel):
    for scope, text in ((ana, "Likes tea"), (f"{ana}/pets", "Has a cat"), ("/u/bob", "Likes jam")):
        memory.remember(text, scope=scope, **GIVEN)
    for scope in (ana, ana.rpartition("/")[0], None):
        assert memory.recall("likes", scope=scope, depth="shallow")
    assert firing(store) == set()
    memory.remember("Is in debt", scope=anabel, **GIVEN)
    memory.recall("debt", scope=ana, depth="shallow")
    assert [hit.text for hit in store.traces[-1].hits if hit.cross_owner] == ["Is in debt"]
    assert firing(store) == {"cross_owner"}
    assert memory.forget(scope=ana) == 3
    assert "Is in debt" in [d.text_before for d in store.decisions if d.cause == "bulk"]
    assert [owner for owner, _ in store.live] == ["bob"]


def test_batches_views_and_async_calls_are_seen_once_in_their_turn(memory, store):
    with memobs.turn("t1"):
        assert memory.remember_many(["Likes tea", "Likes tea", "Has a cat"], scope="/user/ana", **GIVEN) == []
    memory.drain_writes()
    record = memory.scope("/user/bob").remember("Likes jam", **GIVEN)
    asyncio.run(memory.aremember("Has a dog", scope="/user/bob", **GIVEN))
    asyncio.run(memory.arecall("tea", scope="/user/ana", depth="shallow"))
    memory.scope("/user/bob").recall("jam")
    memory.update(record.id, content="Likes honey")
    memory.forget(record_ids=[record.id])
    memory.forget(record_ids=[record.id])
    assert verdicts(store) == [
        *("ADD", "ADD", "NOOP duplicate", "ADD", "ADD"),
        *("UPDATE requested", "DELETE requested", "NOOP missing"),
    ]
    assert [decision.turn for decision in store.decisions[:4]] == ["t1", "t1", "t1", None]
    assert [(trace.owner, trace.retrieved) for trace in store.traces] == [("ana", 2), ("bob", 2)]


def test_a_failed_save_is_a_lost_write_and_still_raises(memory, native, store, monkeypatch):
    monkeypatch.setattr(native._storage, "save", lambda records: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        memory.remember("Likes tea", scope="/u/ana", **GIVEN)
    assert verdicts(store) == ["error lost"]


def test_a_crew_uses_the_instrumented_memory(memory, native, llm, store):
    def respond(request):
        schema = str(request.get("response_format"))
        if "suggested_scope" in schema:
            return FIELDS
        return {"memories": ["Ana wants a window seat"]} if "memories" in schema else "Final Answer: booked"

    memory.remember("Ana is vegetarian", scope="/travel", **GIVEN)
    llm.respond = respond
    agent = crewai.Agent(role="booker", goal="book", backstory="You book.", llm=native.llm)
    task = crewai.Task(description="Book a flight for Ana", expected_output="A word", agent=agent)
    crewai.Crew(agents=[agent], tasks=[task], memory=memory).kickoff()
    memory.drain_writes()
    assert [hit.text for hit in store.traces[0].hits] == ["Ana is vegetarian"]
    assert [d.text_after for d in store.decisions] == ["Ana is vegetarian", "Ana wants a window seat"]


def test_a_template_says_where_the_owner_is(native, store):
    memory = memobs.instrument(native, namespace=("client", "{owner}"))
    memory.remember("Pays late", scope="/client/acme/billing", **GIVEN)
    assert [owner for owner, _ in store.live] == ["acme"]
    assert golden_hits(memory, [{"query": "pays", "owner": "acme", "expected_text": ["Pays late"]}]) == [True]


def test_it_is_listed_and_is_a_golden_target_and_conforms(native, llm, store):
    llm.respond = lambda request: FIELDS if "suggested_scope" in str(request) else plan(insert=True)(request)
    for text in ("Likes tea", "Has a cat"):
        native.remember(text, scope="/u/ana", **GIVEN)
    memory = memobs.instrument(native)
    assert len(store.live) == len(adapter_for(memory).list("ana")) == 2
    assert golden_hits(native, [{"query": "cat", "owner": "ana", "expected_text": ["Has a cat"]}]) == [True]
    assert conformance.check(native, entries=10) == []
