import asyncio
import gc
import threading

import memobs
from memobs.capture import outlet
from memobs.integrations import Partial
from memobs.integrations.hooks import inventory, results
from tests.support import python
from tests.support.notes import AsyncNotes, Notes
from tests.support.servers import eventually
from tests.support.systems import warnings_in


def ids(store):
    return sorted(id for _, id in store.live)


def test_flush_waits_for_the_first_listing_and_nothing_runs_before(store):
    notes = memobs.instrument(Notes(a="a", b="b"))
    assert notes.listings == 0

    assert ids(store) == ["a", "b"]
    assert notes.listings == 1


def test_it_is_refreshed_and_ends_with_the_store(store):
    memobs.configure(inventory_interval=0.02)
    threads = set(threading.enumerate())
    notes = memobs.instrument(Notes(a="a"), system="refreshed")
    assert ids(store) == ["a"]
    notes.notes = {("ana", "b"): "b"}

    eventually(lambda: ids(store) == ["b"])
    [thread] = [t for t in set(threading.enumerate()) - threads if t.name == "memobs-inventory"]
    del notes
    eventually(lambda: gc.collect() is None or not thread.is_alive())


def test_an_interval_of_zero_turns_it_off(store):
    memobs.configure(inventory_interval=0)
    notes = memobs.instrument(Notes(a="a"))

    assert memobs.flush(timeout=60)
    assert (ids(store), notes.listings) == ([], 0)


def test_a_costly_listing_makes_the_next_one_wait(store, monkeypatch):
    monkeypatch.setattr(inventory, "_BURST", 0)
    monkeypatch.setattr(inventory, "_TIME_SHARE", 1e-9)
    first = memobs.instrument(Notes(a="a"), system="costly")
    assert ids(store) == ["a"]
    second = memobs.instrument(Notes(b="b"), system="costly")

    assert memobs.flush(timeout=60)
    assert (first.listings, second.listings) == (1, 0)


def test_stores_that_share_a_name_do_not_remove_each_others_entries(store):
    first = memobs.instrument(Notes(a="a"))
    assert ids(store) == ["a"]
    second = memobs.instrument(Notes(b="b"))

    assert ids(store) == ["a", "b"]
    assert (first.listings, second.listings) == (2, 1)


def test_a_listing_that_is_partial_too_long_or_failed_removes_nothing(store, monkeypatch, caplog):
    monkeypatch.setattr(results, "MAX_ENTRIES", 2)
    for name, listed in {"partial": Partial(), "long": iter("xyz"), "failed": None}.items():
        memobs.record_decision("ADD", "a", "a", owner="ana", system=name, at=1e9)
        notes = Notes()
        notes.list = lambda owner, listed=listed: listed
        notes = memobs.instrument(notes, system=name)

        assert store.metric("memobs_entries", system=name) == (3 if name == "long" else 1)
    assert [warning[:32] for warning in warnings_in(caplog)] == [
        "memobs: a store holds over 2 ent",
        "memobs: listing the entries of f",
    ]


def test_a_system_that_lists_one_owner_at_a_time_is_listed_for_those_seen(store):
    class PerOwner(Notes):
        def list(self, owner):
            if owner is None:
                raise NotImplementedError
            return super().list(owner)

    notes = memobs.instrument(PerOwner(a="a"))
    notes.notes["bo", "b"] = "b"
    memobs.record_decision("ADD", "c", "c", owner="cy", at=1e9)
    notes.recall("nothing", "ana", 1)
    assert ids(store) == ["a", "c"]
    notes.recall("nothing", "bo", 1)

    assert ids(store) == ["a", "b", "c"]


def test_an_async_store_is_listed_on_the_applications_loop(store):
    notes = memobs.instrument(AsyncNotes(a="a"))

    async def main():
        await notes.recall("nothing", "ana", 1)
        assert memobs.flush(timeout=60)  # It must not wait for the loop that it is blocking.
        await asyncio.to_thread(eventually, lambda: ids(store) == ["a"])
        return asyncio.get_running_loop()

    assert asyncio.run(main()) is notes.loop


def test_a_throwaway_store_never_replaces_the_live_entries(store):
    memobs.record_decision("ADD", "live", "a", owner="ana", at=1e9)
    with outlet.diverted():
        notes = memobs.instrument(Notes(a="a"))
        notes.write("b", "ana")

    assert ids(store) == ["live"]


def test_a_forked_child_lists_for_itself(store):
    script = """
import os, memobs
from tests.support.notes import Notes
notes = memobs.instrument(Notes(a="a"))
assert memobs.flush(60)
if os.fork() == 0:
    notes.notes["ana", "b"] = "b"
    notes.recall("nothing", "ana", 1)
    os._exit(0 if memobs.flush(60) else 1)
assert os.wait()[1] == 0
"""
    python("-W", "ignore", "-c", script, env={"MEMOBS_DB": store.location})

    assert ids(store) == ["a", "b"]
