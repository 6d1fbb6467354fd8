"""Real MemOS general text memory, on embedded Qdrant."""

import threading
import uuid

import pytest

import memobs
from memobs.integrations import adapter_for, conformance
from tests.support.llm import HttpError, bag_of_words
from tests.support.systems import by_turn, concurrently, golden_hits, locked, verdicts, warnings_in

HOME = "Lives in Taipei"


@pytest.fixture
def config(llm, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMOS_BASE_PATH", str(tmp_path))
    model = {"model_name_or_path": "scripted", "api_key": "unused"}
    qdrant = {"collection_name": "test", "vector_dimension": 256, "distance_metric": "cosine"}
    return {
        "extractor_llm": {"backend": "openai", "config": {**model, "api_base": llm.url}},
        "embedder": {
            "backend": "universal_api",
            "config": {**model, "provider": "openai", "base_url": llm.url},
        },
        "vector_db": {"backend": "qdrant", "config": {**qdrant, "path": str(tmp_path / "qdrant")}},
    }


@pytest.fixture
def native(config):
    from memos.configs.memory import GeneralTextMemoryConfig
    from memos.memories.textual.general import GeneralTextMemory

    return GeneralTextMemory(GeneralTextMemoryConfig(**config))


@pytest.fixture
def memory(native, store):
    return memobs.instrument(native)


def item(text=HOME, user="ana", **more):
    return {"memory": text, "metadata": {"user_id": user, "type": "fact"}, **more}


def test_each_outcome_is_told_apart_by_diff(memory, store):
    id = str(uuid.uuid4())
    assert memory.add([item(id=id)]) is None
    memory.add([item(id=id), item()])
    memory.update(id, item("Lives in Tokyo"))
    memory.delete([id, str(uuid.uuid4())])

    assert verdicts(store) == ["ADD", "ADD", "NOOP duplicate", "UPDATE", "DELETE requested", "NOOP missing"]
    assert {(d.owner, d.scope, d.kind, d.evidence) for d in store.decisions[:5]} == {
        ("ana", "user", "fact", "diff")
    }
    assert (store.decisions[3].text_before, store.decisions[3].text_after) == (HOME, "Lives in Tokyo")
    assert len(store.live) == 1


def test_what_the_llm_extracts_is_added_and_nothing_is_a_noop(memory, llm, store):
    llm.say({"memory list": [{"key": "home", "value": HOME, "tags": []}]}, {"memory list": []})
    for _ in range(2):
        if found := memory.extract([{"role": "user", "content": "a message"}]):
            memory.add(found)

    assert verdicts(store) == ["ADD", "NOOP empty"]
    assert [(entry.owner, entry.scope) for entry in store.entries] == [("(shared)", "cube")]
    assert len(llm.requests) == 2


def test_an_error_passes_through_and_a_dropped_write_is_lost(native, memory, llm, store):
    embed = llm.embed

    def refuse(text):
        raise HttpError

    llm.embed = refuse
    with pytest.raises(Exception, match="a scripted failure"):
        memory.add([item()])
    llm.embed, native.vector_db.add = embed, lambda data: None
    memory.add([item()])

    assert verdicts(store) == ["error", "error lost"]


def test_a_search_gets_its_scores_back_and_shows_other_users_entries(memory, store):
    memory.add([item(), item("Lives in Oslo", "bo")])
    found = memory.search(HOME, 2, info={"user_id": "ana"})

    similarity = sum(a * b for a, b in zip(bag_of_words(HOME), bag_of_words("Lives in Oslo"), strict=True))
    [trace] = store.traces
    assert [hit.id for hit in trace.hits] == [each.id for each in found]
    assert [hit.score for hit in trace.hits] == pytest.approx([1, similarity], abs=1e-4)
    assert [hit.cross_owner for hit in trace.hits] == [False, True]


def test_the_inventory_is_whole_and_delete_all_names_each_entry(native, store):
    native.add([item(f"fact {number}") for number in range(130)])
    memory = memobs.instrument(native)
    assert len(store.live) == 130
    memory.delete_all()

    assert (verdicts(store), store.live) == (["DELETE bulk"] * 130, {})


def test_concurrent_threads_keep_their_own_outcomes(native, memory, store):
    ids, lock = [str(uuid.uuid4()) for _ in range(8)], threading.Lock()
    native.add([item(id=id) for id in ids])
    for name in ("upsert", "retrieve", "delete", "scroll"):  # Embedded Qdrant is not safe for threads.
        setattr(native.vector_db.client, name, locked(lock, getattr(native.vector_db.client, name)))
    steps = [
        lambda id: memory.add([item("Has a cat")]),
        lambda id: memory.add([item(id=id)]),
        lambda id: memory.update(id, item("Lives in Tokyo")),
        lambda id: memory.delete([id]),
    ]
    concurrently(lambda number: steps[number % 4](ids[number]), 8)

    outcomes = ["ADD", "NOOP duplicate", "UPDATE", "DELETE requested"]
    assert by_turn(store) == {f"t{number}": [outcomes[number % 4]] for number in range(8)}


def test_a_cube_takes_it(config, store):
    from memos.configs.mem_cube import GeneralMemCubeConfig
    from memos.mem_cube.general import GeneralMemCube

    cube = GeneralMemCube(GeneralMemCubeConfig(text_mem={"backend": "general_text", "config": config}))
    cube.text_mem = memobs.instrument(cube.text_mem)
    cube.text_mem.add([item()])

    assert verdicts(store) == ["ADD"]


def test_a_moved_hook_gives_unknown(native, memory, store, caplog):
    native.add = native.add  # Bound to the object itself, it is out of the hooks' sight.
    for _ in range(2):
        memory.add([item()])

    assert (verdicts(store), len(store.live)) == (["unknown"] * 2, 2)
    assert len(warnings_in(caplog)) == 1


def test_it_is_a_golden_target_and_conforms_but_for_its_unfiltered_search(native):
    for text in (HOME, "Allergic to peanuts"):
        adapter_for(native).write(text, "ana")
    cases = [{"query": query, "owner": "ana", "expected_text": HOME} for query in ("Taipei", "peanuts")]

    assert golden_hits(native, cases) == [True, False]
    assert conformance.check(native, entries=15) == [
        "recall returns another owner's entry: it must filter by owner"
    ]
