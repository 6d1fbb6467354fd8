"""The real clients of hosted Mem0, against a mock of the service."""

import asyncio
import inspect
import threading
import time
from itertools import pairwise

import pytest

import memobs
from memobs.integrations import conformance, mem0_platform
from memobs.integrations.hooks import inventory
from tests.support import module
from tests.support.http import answering
from tests.support.mem0_platform import Platform
from tests.support.servers import eventually
from tests.support.systems import by_turn, firing, golden_hits, verdicts

mem0 = module("mem0")


@pytest.fixture
def service(monkeypatch):
    monkeypatch.setattr(mem0_platform, "FIRST_PAUSE", 0.01)
    monkeypatch.setattr(mem0_platform, "LONGEST_PAUSE", 0.05)
    monkeypatch.setattr(mem0_platform, "REQUESTS_A_SECOND", 500)
    with answering(platform := Platform()) as platform.url:
        yield platform


class OnALoop:
    """Calls a client as an application would, whose event loop goes on running in between."""

    def __init__(self, client, loop):
        self.client, self._loop = client, loop

    def __getattr__(self, name):
        async def call(*args, turn=None, **kwargs):
            with memobs.turn(turn):
                result = getattr(self.client, name)(*args, **kwargs)
                return await result if inspect.isawaitable(result) else result

        return lambda *args, **kwargs: asyncio.run_coroutine_threadsafe(
            call(*args, **kwargs), self._loop
        ).result()


@pytest.fixture(params=["MemoryClient", "AsyncMemoryClient"])
def client(request, service, store):
    loop = asyncio.new_event_loop()
    (thread := threading.Thread(target=loop.run_forever)).start()
    yield OnALoop(memobs.instrument(getattr(mem0, request.param)("key", service.url)), loop)
    memobs.flush(60)
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


def list_again(store):
    inventory._lister("default").list_soon()
    assert store.db


def test_queued_writes_are_followed_to_their_results(client, service, store):
    ids = [client.add("hello", user_id="ana", turn=f"t{n}")["event_id"] for n in range(4)]
    assert verdicts(store) == ["pending"] * 4
    service.down = True
    service.finish(ids[0], "Likes tea", "Has a cat")
    service.finish(ids[1])
    service.finish(ids[2], error="The extraction model timed out")
    service.events[ids[3]].update(status="SUCCEEDED", results=["something new"])
    service.down = False
    eventually(lambda: len(store.decisions) == 9)
    assert [each[1:] for each in by_turn(store).values()] == [
        ["ADD", "ADD"],
        ["NOOP"],
        ["error lost"],
        ["unknown"],
    ]
    assert set(store.live) == {("ana", id) for id in service.memories}
    assert "timed out" in "".join(decision.error or "" for decision in store.decisions)


def test_writes_that_fail_in_the_queue_page(client, service, store):
    for _ in range(6):
        service.finish(client.add("hello", user_id="ana")["event_id"], error="Quota exceeded")
    eventually(lambda: firing(store) == {"lost_writes"})


def test_requests_are_bounded_in_rate_and_so_is_what_waits(service, store, monkeypatch):
    memobs.configure(inventory_interval=0)
    for name, value in {"MAX_WAITING": 10, "GIVE_UP_AFTER": 1.0, "FIRST_PAUSE": 0.3}.items():
        monkeypatch.setattr(mem0_platform, name, value)
    monkeypatch.setattr(mem0_platform, "REQUESTS_A_SECOND", 10)
    client = memobs.instrument(mem0.MemoryClient("key", service.url))
    for _ in range(30):
        client.add("hello", user_id="ana")
    eventually(lambda: verdicts(store).count("unknown") == 30)
    times = [at for at, path in service.requests if "event" in path]
    assert 0 < len(times) <= 2 + 10 * (times[-1] - service.requests[0][0])
    assert all(a < b for a, b in pairwise(times))


@pytest.mark.parametrize(
    ("filters", "owner"),
    [
        ({"user_id": "ana"}, "ana"),
        ({"AND": [{"user_id": {"in": ["ana"]}}, {"app_id": "shop"}]}, "ana"),
        ({"OR": [{"user_id": "ana"}]}, "ana"),
        ({"OR": [{"user_id": "ana"}, {"user_id": "bob"}]}, None),
        ({"user_id": "*"}, None),
        ({"app_id": "shop"}, None),
    ],
)
def test_the_owner_of_a_search_comes_from_its_filters(service, store, filters, owner):
    for user in ("ana", "bob"):
        service.put("Likes tea", user_id=user, app_id="shop")
    client = memobs.instrument(mem0.MemoryClient("key", service.url))
    client.search("tea", filters=filters)
    client.search("tea", module("mem0.client.types").SearchMemoryOptions(filters=filters))
    assert [(t.owner, t.retrieved, t.cross_owner) for t in store.traces] == [
        (owner, 1 if owner else 2, 0)
    ] * 2


def test_a_superseded_hit_is_stale_and_a_merge_is_no_loss(client, service, store):
    ids = [service.put(f"Lives in town {n}", user_id="ana") for n in range(250)]
    client.search("town 0", filters={"user_id": "ana"})
    assert len(store.live) == 250
    for id in ids[:10]:
        service.memories[id]["replaced_by"] = ids[-1]
    service.merged.update(ids[10:200])
    for _ in range(2):
        list_again(store)
    assert sorted(set(verdicts(store))) == ["DELETE merged", "DELETE superseded"]
    assert (len(store.decisions), len(store.live)) == (200, 50)
    for _ in range(120):
        client.search("town 0", filters={"user_id": "ana"}, top_k=1)
    assert store.traces[-1].stale == 1
    assert "stale_recall" in firing(store)
    assert not firing(store) & {"lost_writes", "store_shrank"}


def test_updates_and_deletes(client, service, store):
    first, second, _ = (client.add(text, user_id="ana", infer=False)["results"][0]["id"] for text in "abc")
    client.update(first, text="Likes tea")
    client.delete(second)
    with pytest.raises(Exception, match="not found"):
        client.delete(second)
    assert len(store.live) == 2
    client.delete_all(user_id="ana")
    assert verdicts(store, 3) == ["UPDATE requested", "DELETE requested", "error", "DELETE bulk"]
    assert (store.live, store.decisions[4].owner) == ({}, "ana")


@pytest.mark.parametrize("name", ["MemoryClient", "AsyncMemoryClient"])
def test_it_conforms(service, name):
    service.at_once = True
    assert conformance.check(getattr(mem0, name)("key", service.url), entries=10) == []


def test_it_is_a_golden_target(service):
    service.put("Likes tea", user_id="ana")
    case = {"query": "tea", "owner": "ana", "expected_text": ["Likes tea"]}
    assert golden_hits(mem0.MemoryClient("key", service.url), [case]) == [True]


def test_planned_expiry_is_no_loss(client, service, store):
    ids = [service.put(f"fact {n}", user_id="ana") for n in range(300)]
    client.search("fact", filters={"user_id": "ana"})
    assert len(store.live) == 300
    for id in ids[:120]:
        service.memories[id]["expiration_date"] = "2026-05-01"
    list_again(store)
    assert (len(store.live), set(verdicts(store)), firing(store)) == (180, {"DELETE evicted"}, set())


def test_listings_keep_within_a_small_plan_unless_the_interval_is_set(client, service, store):
    def listings():
        for _ in range(20):
            list_again(store)
        return sum(path == "/v3/memories/" for _, path in service.requests)

    client.search("fact", filters={"user_id": "ana"})
    assert listings() <= 12
    assert inventory._lister("default")._due_at - time.monotonic() > 3_600
    memobs.configure(inventory_interval=900)
    assert listings() > 40


def test_a_result_is_filed_under_its_own_agent_and_only_once_it_is_there():
    result = {"id": "m", "event": "ADD", "data": {"memory": "Recommends tea"}, "agent_id": "chef"}
    (decision,) = mem0_platform.decisions_in({"status": "SUCCEEDED", "results": [result]})
    assert (decision.owner, decision.scope) == ("chef", "agent")
    assert mem0_platform.decisions_in({"status": "PROCESSING", "results": []}) is None
