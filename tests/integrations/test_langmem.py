import asyncio
import re
import uuid

import pytest

import memobs
from memobs.integrations import adapter_for
from tests.support import module
from tests.support.llm import HttpError, ToolCall, bag_of_words, prompt_of
from tests.support.systems import Blocking, by_turn, concurrently, golden_hits, verdicts, warnings_in

langmem = module("langmem")
InMemoryStore = module("langgraph.store.memory").InMemoryStore

NAMESPACE = ("memories", "{user}")
HOME = "Lives in Taipei"


def as_user(name="ana"):
    return {"configurable": {"user": name}}


def said(text="a message"):
    return {"messages": [{"role": "user", "content": text}]}


def insert(text=HOME):
    return ToolCall("Memory", {"content": text})


def shown_id(request):
    return re.search(r"\b[0-9a-f]{32}\b", prompt_of(request))[0]


def patch(request, text, path="/content"):
    patches = [{"op": "replace", "path": path, "value": text}]
    return ToolCall(
        "PatchDoc", {"json_doc_id": shown_id(request), "planned_edits": "She moved.", "patches": patches}
    )


def remove(request):
    return ToolCall("RemoveDoc", {"json_doc_id": shown_id(request)})


def new_manager(llm, items, **options):
    model = module("langchain_openai").ChatOpenAI(model="scripted", base_url=llm.url, api_key="unused")
    return langmem.create_memory_store_manager(
        model, namespace=NAMESPACE, store=items, enable_deletes=True, **options
    )


@pytest.fixture
def items():
    return InMemoryStore(index={"dims": 256, "embed": lambda texts: [bag_of_words(text) for text in texts]})


@pytest.fixture(params=["", "a"], ids=["sync", "async"])
def run(request, llm, items, store):
    """Runs the manager once, with the LLM giving *reply*, or what that function makes of the request."""
    manager = memobs.instrument(new_manager(llm, items))

    with asyncio.Runner() as runner:

        def run(reply):
            llm.respond = reply if callable(reply) else lambda request: reply
            if request.param:
                return runner.run(manager.ainvoke(said(), as_user()))
            return manager.invoke(said(), as_user())

        yield run


def test_the_managers_results_are_told_apart(run, llm, store):
    results = [
        run(insert()),
        run(lambda request: patch(request, "Lives in Tokyo")),
        run(lambda request: patch(request, "Lives in Tokyo")),
        run("Nothing to remember."),
        run(remove),
    ]

    assert results[2:] == [[], [], []]
    assert verdicts(store) == ["ADD", "UPDATE", "NOOP duplicate", "NOOP empty", "DELETE requested"]
    added, updated, repeated, nothing, deleted = store.decisions
    assert {d.memory_id for d in (added, updated, repeated, deleted)} == {results[0][0]["key"]}
    assert (updated.text_before, updated.text_after, updated.reason) == (HOME, "Lives in Tokyo", "She moved.")
    assert (added.reason, added.kind, nothing.owner, nothing.text_after) == (
        None,
        "Memory",
        "ana",
        "a message",
    )
    assert store.traces == []
    assert len(llm.requests) == 5


def test_an_edit_that_langmem_drops_is_no_noop(run, store):
    run(insert())
    unknown = ToolCall("PatchDoc", {"json_doc_id": "invented", "planned_edits": "", "patches": []})

    assert run(lambda request: patch(request, "Tokyo", "/no/such/field")) == run(unknown) == []
    assert verdicts(store, 1) == ["error lost", "error missing"]


def test_an_llm_error_is_no_noop(run, store):
    with pytest.raises(Exception, match="a scripted failure"):
        run(HttpError())

    assert verdicts(store) == ["error"]


def test_a_store_failure_that_invoke_reports_as_success_is_lost(llm, store):
    def embed(texts):
        if any(HOME in text for text in texts):
            raise OSError("the embedder is down")
        return [bag_of_words(text) for text in texts]

    llm.say(insert())
    manager = memobs.instrument(new_manager(llm, InMemoryStore(index={"dims": 256, "embed": embed})))

    assert len(manager.invoke(said(), as_user())) == 1
    assert verdicts(store) == ["error lost"]
    assert store.live == {}


def test_an_instrumented_store_under_an_instrumented_manager_gives_one_event(llm, items, store):
    manager = memobs.instrument(memobs.instrument(new_manager(llm, memobs.instrument(items, system="graph"))))
    llm.say(insert(), "Nothing.")
    manager.with_config(as_user()).batch([said(), said()], {"max_concurrency": 1})
    manager.search(query="Taipei", config=as_user())

    assert [(d.system, d.op) for d in store.decisions] == [("graph", "ADD"), ("graph", "NOOP")]
    assert [[hit.text for hit in trace.hits] for trace in store.traces] == [[HOME]]


def test_the_reflection_executor_takes_it(llm, items, store):
    llm.say(insert())
    with langmem.ReflectionExecutor(memobs.instrument(new_manager(llm, items)), store=items) as executor:
        executor.submit(said(), as_user(), after_seconds=0).result(120)

    assert [(d.op, d.owner) for d in store.decisions] == [("ADD", "ana")]


@pytest.mark.parametrize("form", ["threads", "tasks"])
def test_concurrent_runs_keep_their_own_outcomes_and_reasons(llm, items, store, form):
    for number in range(8):
        items.put(("memories", f"u{number}"), "home", {"kind": "Memory", "content": {"content": HOME}})

    def respond(request):
        number = int(re.search(r"message (\d+)", prompt_of(request))[1])
        return [insert("Has a cat"), patch(request, "Tokyo"), remove(request), "Nothing."][number % 4]

    llm.respond, manager = respond, memobs.instrument(new_manager(llm, items))

    async def in_task(number):
        await manager.ainvoke(said(f"message {number}"), as_user(f"u{number}"))

    if form == "threads":
        concurrently(lambda number: manager.invoke(said(f"message {number}"), as_user(f"u{number}")), 8)
    else:
        asyncio.run(concurrently(in_task, 8))

    outcomes = ["ADD", "UPDATE", "DELETE requested", "NOOP empty"]
    assert by_turn(store) == {f"t{number}": [outcomes[number % 4]] for number in range(8)}
    assert {decision.turn for decision in store.decisions if decision.reason} == {"t1", "t5"}


def test_a_manager_whose_store_is_out_of_sight_gives_unknown(llm, items, store, caplog):
    native = new_manager(llm, items)
    native.__class__ = type("Rewritten", (type(native),), {"store": items})
    manager = memobs.instrument(native)
    llm.say(insert(), "Nothing.")
    for _ in range(2):
        manager.invoke(said(), as_user())

    assert verdicts(store) == ["unknown"] * 2
    assert len(warnings_in(caplog)) == 1


@pytest.mark.parametrize("prefix", ["", "a"], ids=["sync", "async"])
@pytest.mark.parametrize("observed", ["store", "tools", "both"])
def test_the_tools_are_judged_by_the_store_not_by_their_words(items, store, prefix, observed):
    items = items if observed == "tools" else memobs.instrument(items)
    tools = [
        make(NAMESPACE, store=items)
        for make in (langmem.create_manage_memory_tool, langmem.create_search_memory_tool)
    ]
    manage, search = (
        Blocking(tool if observed == "store" else memobs.instrument(tool), prefix) for tool in tools
    )

    id = manage.invoke({"content": HOME}, as_user()).split()[-1]
    manage.invoke({"content": "Lives in Tokyo", "action": "update", "id": id}, as_user())
    found = search.invoke({"query": "Tokyo"}, as_user())
    ghost = str(uuid.uuid4())
    assert manage.invoke({"action": "delete", "id": ghost}, as_user()) == f"Deleted memory {ghost}"
    assert manage.invoke({"content": "x", "action": "update", "id": ghost}, as_user()).startswith("updated")

    assert verdicts(store) == ["ADD", "UPDATE", "NOOP missing", "ADD"]
    assert "Lives in Tokyo" in found
    assert store.live == {("ana", id): 1, ("ana", ghost): 0}


def test_a_tool_that_finds_its_store_another_way_gives_unknown(items, store, caplog):
    def manage_memory(content: str) -> str:
        """As a later version might write it."""
        items.put(("memories", "ana"), "home", {"content": content})
        return "created"

    manage_memory.__module__ = "langmem.knowledge.tools"
    tool = memobs.instrument(module("langchain_core.tools").StructuredTool.from_function(manage_memory))

    assert tool.invoke({"content": HOME}) == "created"
    assert verdicts(store) == ["unknown"]
    assert len(warnings_in(caplog)) == 1


def test_the_manager_is_a_golden_target(llm, items, store):
    manager = memobs.instrument(new_manager(llm, items))
    llm.say([insert(), insert("Allergic to peanuts")])
    adapter_for(manager).write("a message", "ana")
    cases = [{"query": query, "owner": "ana", "expected_text": HOME} for query in ("Taipei", "peanuts")]

    assert golden_hits(manager, cases) == [True, False]
    assert (store.traces, verdicts(store)) == ([], ["ADD"] * 2)
