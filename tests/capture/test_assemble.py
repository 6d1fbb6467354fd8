import asyncio
import json
from types import SimpleNamespace

import pytest

import memobs

HITS = [
    {"id": "a", "text": "likes green tea"},
    {"id": "b", "text": "住在台北"},
    {"id": "c", "text": "has a cat"},
]


@memobs.recall
def search(query, user_id="ann"):
    return HITS


def injected(trace):
    return [hit.id for hit in trace.hits if hit.injected]


@pytest.mark.parametrize(
    "render",
    [
        lambda kept: "Be brief.\n- " + "\n- ".join(hit["text"] for hit in kept),
        lambda kept: [{"role": "system", "content": json.dumps([hit["text"] for hit in kept])}],
        lambda kept: [{"role": "user", "content": [{"type": "text", "text": hit["text"]} for hit in kept]}],
        lambda kept: [SimpleNamespace(type="human", id=None, content=hit["text"].upper()) for hit in kept],
        lambda kept: [("system", hit["text"]) for hit in kept],
        lambda kept: {"system": kept[0]["text"], "messages": [{"role": "user", "content": kept[1]["text"]}]},
        lambda kept: [hit["text"] for hit in kept],
        lambda kept: kept,
    ],
)
def test_it_finds_what_reached_the_prompt_and_counts_only_that(store, render):
    memobs.configure(tokens=len)
    memobs.assemble(lambda query: render(search(query)[:2]))("q")
    (trace,) = store.traces
    assert (injected(trace), trace.retrieved, trace.assumed) == (["a", "b"], 3, False)
    assert (trace.tokens, trace.owner) == (len("likes green tea住在台北"), "ann")


def test_it_claims_its_turns_earlier_recalls_and_later_ones_stand_alone(store):
    with memobs.turn(id="t"):
        hits = search("first")
        memobs.assemble(lambda hits: hits[0]["text"])(hits)
        search("second")
    assert [(t.query, injected(t)) for t in store.traces] == [("first", ["a"]), ("second", ["a", "b", "c"])]


def test_recalls_in_child_tasks_and_nested_steps_make_one_trace(store):
    inner = memobs.assemble(lambda query: search(query)[0]["text"])

    @memobs.assemble
    async def build(query):
        await asyncio.gather(asyncio.to_thread(search, query), asyncio.to_thread(search, "again"))
        return inner(query)

    asyncio.run(build("q"))
    assert [(trace.retrieved, injected(trace)) for trace in store.traces] == [(3, ["a"])]
    assert store.live["ann", "a"] == 1


def test_a_failure_injects_nothing_and_keeps_its_error(store):
    @memobs.assemble
    def build(query):
        search(query)
        raise KeyError("template")

    with pytest.raises(KeyError):
        build("q")
    (trace,) = store.traces
    assert (trace.status, trace.error, trace.tokens, injected(trace)) == (
        "error",
        "KeyError: 'template'",
        None,
        [],
    )


def test_a_prompt_built_over_a_failed_search_is_no_empty_recall(store):
    @memobs.assemble
    def build(query):
        try:
            memobs.recall(lambda query: 1 / 0)(query)
        except ZeroDivisionError:
            return "No memories."

    build("q")
    assert [trace.status for trace in store.traces] == ["error"]


def test_a_memory_cut_short_counts_the_part_injected(store):
    memobs.configure(tokens=len)
    text = "The user spent the whole of last spring restoring a wooden sailing boat in Brittany"
    memobs.assemble(lambda query: memobs.recall(lambda query: [text])(query)[0][:50] + "...")("q")
    assert store.traces[0].tokens == 50


def test_an_outcome_belongs_to_the_system_that_its_turn_recalled_from(store):
    with memobs.turn() as turn:
        memobs.recall(system="graph")(lambda query: HITS)("q")
        turn.outcome(success=True)
    assert store.outcomes[0].system == "graph"
