"""The real Agno ``MemoryManager`` on SQLite, with a scripted LLM."""

import asyncio
import os

import pytest

import memobs
from memobs.integrations import conformance
from tests.support import module
from tests.support.llm import HttpError, ToolCall
from tests.support.systems import Blocking, firing, golden_hits, verdicts

Agent, MemoryManager = module("agno.agent").Agent, module("agno.memory").MemoryManager
databases, UserMemory = module("agno.db.sqlite"), module("agno.db.schemas").UserMemory


def model(llm):
    return module("agno.models.openai").OpenAIChat(id="x", base_url=llm.url, api_key="unused", max_retries=0)


@pytest.fixture
def native(llm):
    llm.respond = lambda request: "Done."
    db = databases.SqliteDb(db_file=os.path.abspath("agno.db"))
    return MemoryManager(model=model(llm), db=db, delete_memories=True, clear_memories=True)


@pytest.fixture
def manager(native, store):
    return memobs.instrument(native)


def add(text):
    return ToolCall("add_memory", {"memory": text, "topics": []})


def update(id, text):
    return ToolCall("update_memory", {"memory_id": id, "memory": text, "topics": []})


@pytest.mark.parametrize("prefix", ["", "a"])
def test_ops_come_from_the_database(manager, native, llm, store, prefix):
    def tell(*calls):
        llm.say(*[list(calls)] * bool(calls))
        assert Blocking(manager, prefix).create_user_memories(message="hello", user_id="ana") == "Done."

    tell(add("Lives in Oslo"))
    (id,) = (row.memory_id for row in native.get_user_memories("ana"))
    tell()
    tell(update(id, "Lives in Rome"))
    tell(update(id, "Lives in Rome"))
    tell(update("invented", "Has a cat"))
    tell(ToolCall("delete_memory", {"memory_id": id}))
    tell(ToolCall("delete_memory", {"memory_id": id}))
    assert verdicts(store) == [
        "ADD",
        "NOOP empty",
        "UPDATE",
        "NOOP duplicate",
        "ADD",
        "DELETE",
        "NOOP missing",
    ]
    assert (store.decisions[2].text_before, store.traces) == ("Lives in Oslo", [])
    assert list(store.live) == [("ana", "invented")]


def test_an_async_database_drops_writes_until_it_has_a_table(llm, store):
    module("aiosqlite")
    llm.respond = lambda request: "Done."
    llm.say(add("Likes tea"), "Done.", add("Likes tea"))
    db = databases.AsyncSqliteDb(db_file=os.path.abspath("agno.db"))
    manager = memobs.instrument(MemoryManager(model=model(llm), db=db))

    async def use():
        await manager.acreate_user_memories(message="tea", user_id="ana")
        assert await db.get_user_memories() == []
        await db._get_table(table_type="memories", create_table_if_not_found=True)
        await manager.acreate_user_memories(message="tea", user_id="ana")
        assert len(await manager.aget_user_memories("ana")) == 1
        await manager.aclear_user_memories("ana")
        await asyncio.to_thread(memobs.flush, 60)
        await db.close()

    asyncio.run(use())
    assert verdicts(store) == ["error lost", "ADD", "DELETE bulk"]
    assert (store.traces[0].injected, store.live) == (1, {})


def test_errors_that_agno_turns_into_strings_are_seen(manager, native, llm, store, monkeypatch):
    monkeypatch.setattr(native.db, "upsert_user_memory", lambda *_, **__: 1 / 0)
    llm.say(add("Likes tea"), "Done.", HttpError(400))
    assert manager.create_user_memories(message="tea", user_id="ana") == "Done."
    with pytest.raises(Exception, match="scripted failure"):
        manager.create_user_memories(message="tea", user_id="ana")
    assert verdicts(store) == ["error lost", "error"]


def test_an_agent_injects_every_memory_and_writes_in_the_background(manager, native, llm, store):
    for n in range(40):
        manager.add_user_memory(UserMemory(f"Fact number {n}"), user_id="ana")

    def respond(request):
        extracting = request.get("tools") and request["messages"][-1]["role"] == "user"
        return add("Likes tea") if extracting else "Hello."

    llm.respond = respond
    agent = Agent(
        model=model(llm), db=native.db, memory_manager=manager, update_memory_on_run=True, telemetry=False
    )
    agent.deep_copy().run("I like tea", user_id="ana")
    (trace,) = store.traces
    assert (trace.owner, trace.injected) in [("ana", 40), ("ana", 41)]
    assert all(hit.text in str(llm.requests) for hit in trace.hits)
    assert (store.decisions[-1].text_after, len(store.live)) == ("Likes tea", 41)


def test_one_users_clear_that_wipes_everyone_pages(manager, llm, store):
    for user in ("ana", "bob", "cy", "di"):
        for n in range(10):
            manager.add_user_memory(UserMemory(f"Fact {n} of {user}"), user_id=user)
    manager.clear_user_memories("di")
    assert firing(store) == set()
    llm.say(ToolCall("clear_memory", {}))
    manager.update_memory_task("Forget all about me", user_id="ana")
    assert {(d.owner, d.cause) for d in store.decisions[50:]} == {
        ("ana", "bulk"),
        ("bob", "lost"),
        ("cy", "lost"),
    }
    assert (store.live, "lost_writes" in firing(store)) == ({}, True)


def test_a_summary_that_takes_the_place_of_all_memories_is_a_merge(manager, llm, store):
    for text in ("Lives in Oslo", "Keeps two cats"):
        manager.add_user_memory(UserMemory(text), user_id="ana")
    llm.say("Ana lives in Oslo and keeps two cats.")
    manager.optimize_memories("ana")
    assert (verdicts(store, 2), len(store.decisions[-1].replaces), len(store.live)) == (["ADD merged"], 2, 1)


def test_it_is_listed_and_is_a_golden_target_and_conforms(native, llm, store):
    native.add_user_memory(UserMemory("Likes tea"), user_id="ana")
    manager = memobs.instrument(native)
    assert [owner for owner, _ in store.live] == ["ana"]
    assert golden_hits(manager, [{"query": "drink", "owner": "ana", "expected_text": ["Likes tea"]}]) == [
        True
    ]
    llm.respond = lambda r: (
        add(r["messages"][-1]["content"]) if r["messages"][-1]["role"] == "user" else "Done."
    )
    assert conformance.check(native, entries=10) == []
