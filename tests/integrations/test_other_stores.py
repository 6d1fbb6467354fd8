"""Mem0 and LangGraph on stores that hide failures or limit their listings."""

import pytest

import memobs
from memobs.integrations import Partial, adapter_for
from tests.support import module
from tests.support.mem0 import mem0_config, new_mem0
from tests.support.mongodb import mongodb
from tests.support.systems import verdicts


@pytest.fixture(scope="module")
def mongo(tmp_path_factory):
    with mongodb(tmp_path_factory.mktemp("mongodb")) as server:
        yield server


def mem0_on(provider, options, llm, folder):
    config = mem0_config(llm, folder) | {"vector_store": {"provider": provider, "config": options}}
    return module("mem0").Memory.from_config(config)


def test_an_insert_that_mongodb_refuses_is_lost(mongo, llm, store, tmp_path):
    client, url = mongo
    client.mem0.create_collection("facts", validator={"payload.data": {"$not": {"$regex": "refused"}}})
    options = {"db_name": "mem0", "collection_name": "facts", "embedding_model_dims": 256, "mongo_uri": url}
    native = mem0_on("mongodb", options, llm, tmp_path)
    native.vector_store.collection = client.mem0.facts  # Mem0 gives up where it can make no Atlas index.
    memory = memobs.instrument(native)
    for text in ("a fact", "a refused fact"):
        assert memory.add(text, user_id="ann", infer=False)["results"][0]["event"] == "ADD"
    assert verdicts(store) == ["ADD", "error lost"]
    assert len(store.live) == client.mem0.facts.count_documents({}) == 1


def test_langgraphs_mongodb_store_is_listed_though_it_has_no_second_page(mongo, store):
    native = module("langgraph.store.mongodb").MongoDBStore(mongo[0].langgraph.items)
    for number in range(6):
        native.put(("memories", f"u{number % 2}"), f"k{number}", {"text": f"fact {number}"})
    observed = memobs.instrument(native)
    assert len(store.live) == 6
    adapter_for(observed).delete("k0", "u0")
    assert [hit.id for hit in sorted(adapter_for(native).list("u0"))] == ["k2", "k4"]


@pytest.mark.parametrize(("items", "whole"), [(5, True), (10_001, False)])
def test_a_server_that_caps_a_search_is_listed_up_to_its_cap(items, whole):
    class Capped(module("langgraph.store.memory").InMemoryStore):
        """As Redis Stack is, which cannot be installed here."""

        def search(self, prefix, *, limit, offset=0, **options):
            if limit > 10_000:
                raise ValueError("LIMIT exceeds maximum of 10000")
            return super().search(prefix, limit=limit, offset=offset) if offset < 10_000 else []

    native = Capped()
    for number in range(items):
        native.put(("memories", "ann"), str(number), {"text": "a fact"})
    listed = adapter_for(native).list(None)
    assert (len(listed), isinstance(listed, Partial)) == (min(items, 10_000), not whole)


def test_chroma_is_listed_whole_past_the_size_of_one_request(llm, tmp_path):
    module("chromadb")
    native = mem0_on("chroma", {"path": str(tmp_path / "chroma")}, llm, tmp_path)
    for start in range(0, 35_000, 5_000):
        ids = [str(number) for number in range(start, start + 5_000)]
        native.vector_store.insert(
            [[float(id), 1.0] for id in ids], [{"data": id, "user_id": "u"} for id in ids], ids
        )
    listed = adapter_for(native).list(None)
    assert (len({hit.id for hit in listed}), len(listed), isinstance(listed, Partial)) == (
        35_000,
        35_000,
        False,
    )


@pytest.mark.parametrize("past_the_cap", [lambda: [[]], lambda: 1 / 0])
def test_a_listing_keeps_the_longest_answer_that_it_got(llm, tmp_path, past_the_cap):
    native = new_mem0(llm, tmp_path)
    native.add([{"role": "user", "content": f"fact {n}"} for n in range(120)], user_id="u", infer=False)
    real = native.vector_store.list
    native.vector_store.list = lambda filters, limit: real(filters, limit) if limit <= 100 else past_the_cap()
    listed = adapter_for(native).list(None)
    assert (len(listed), isinstance(listed, Partial)) == (100, True)


def test_a_rerankers_order_and_scores_are_what_is_measured(llm, tmp_path):
    class Reranker:
        def rerank(self, query, documents, top_k):
            return [each | {"rerank_score": 9 - n} for n, each in enumerate(reversed(documents))]

    native = new_mem0(llm, tmp_path)
    for text in ("likes green tea", "likes tea"):
        native.add(text, user_id="u", infer=False)
    native.reranker = Reranker()
    hits = adapter_for(native).recall("likes tea", "u", 2)
    assert [(hit.text, hit.score) for hit in hits] == [("likes green tea", 9), ("likes tea", 8)]


def test_a_leak_between_tenants_users_of_one_name_is_seen(store):
    native = module("langgraph.store.memory").InMemoryStore()
    notes = memobs.instrument(native, namespace=("{org}", "notes", "{owner}"))
    for org in ("acme", "globex"):
        notes.put((org, "notes", "admin"), "k1", {"text": f"{org}'s revenue"})
    for owner in ("admin", "acme::admin"):
        with memobs.turn(owner=owner):
            notes.search(("acme",))
            notes.search(())
    assert [trace.cross_owner for trace in store.traces] == [0, 1, 0, 1]
    assert {owner for owner, _ in store.live} == {"acme::admin", "globex::admin"}
