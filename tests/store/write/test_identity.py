"""Which hits and writes are one entry, and which are none."""

import pytest

import memobs
from memobs import record_decision, record_inventory, record_recall
from memobs.store.schema.measures import Measure
from tests.support.archive import T, command, tables

DAY = 86_400
RULE = {"id": "rule", "scope": "project"}
FACTS = [{"id": "tea", "text": "Likes tea"}, {"id": "cat", "text": "Has a cat"}]


@pytest.fixture
def store(any_database):
    return any_database


@pytest.fixture(params=["in one batch", "one by one"])
def step(request, store):
    """Called between events."""
    return lambda: request.param == "one by one" and store.db


class TestHitsWithNoId:
    def test_a_composed_answer_is_no_entry_and_so_never_vanishes(self, store, step):
        for day in range(3):
            record_inventory(FACTS, owner="ann", at=T + day * DAY)
            step()
            passage = f"As of day {day}, Ann likes tea and has a cat."
            record_recall("about me", [{"text": passage}], owner="ann", at=T + day * DAY + 60)
            step()
        assert store.live == {("ann", "tea"): 0, ("ann", "cat"): 0}
        assert store.metric("memobs_entries") == 2
        assert store.totals().of(Measure.VANISHED) == 0

    def test_a_block_of_context_is_no_entry_however_often_it_is_recalled(self, store, step):
        for day in range(3):
            record_recall("about me", ["Known facts: tea, cat."], owner="ann", at=T + day * DAY)
            step()
            record_inventory(FACTS, owner="ann", at=T + day * DAY + 60)
            step()
        assert store.totals().of(Measure.VANISHED) == 0
        assert store.metric("memobs_entries") == len(store.live) == 2

    def test_its_text_and_tokens_are_still_shown(self, store):
        memobs.configure(tokens=len)
        record_recall("about me", [{"text": "Likes tea, and cats."}], owner="ann", at=T)
        assert store.sql("SELECT text, tokens, injected FROM hits") == [("Likes tea, and cats.", 20, True)]
        assert store.sql("SELECT retrieved, tokens FROM traces") == [(1, 20)]

    def test_its_text_goes_when_its_owner_is_erased(self, store):
        record_recall("about me", [{"text": "Keeps a zebra."}], owner="ann", at=T)
        assert store.db
        command("erase", "--owner", "ann", "--yes", "--db", store.location)
        assert "zebra" not in repr(tables(store.db))

    def test_a_store_that_has_no_ids_still_has_entries_that_are_recalled_and_can_be_lost(self, store, step):
        record_inventory(["Likes tea", "Has a cat"], owner="ann", at=T)
        step()
        record_recall("drink", ["Likes tea"], owner="ann", at=T + 60)
        step()
        record_inventory(["Likes tea"], owner="ann", at=T + DAY)
        assert store.sql("SELECT text, recall_count FROM entries WHERE live") == [("Likes tea", 1)]
        assert store.totals().of(Measure.VANISHED) == 1


class TestSharedScopes:
    def test_a_colleagues_update_changes_the_one_entry(self, store, step):
        record_decision("ADD", text="Use tabs", owner="ann", at=T, **RULE)
        step()
        record_decision("UPDATE", text="Use spaces", owner="bob", at=T + 60, **RULE)
        assert store.sql("SELECT text, live FROM entries") == [("Use spaces", True)]
        assert store.sql("SELECT owner FROM decisions ORDER BY occurred_at") == [("ann",), ("bob",)]
        record_inventory([RULE | {"text": "Use spaces", "owner": "ann"}], at=T + DAY)
        assert (store.metric("memobs_entries"), store.totals().of(Measure.VANISHED)) == (1, 0)

    def test_a_colleagues_delete_removes_it(self, store, step):
        record_decision("ADD", text="Use tabs", owner="ann", at=T, **RULE)
        step()
        record_decision("DELETE", owner="bob", at=T + 60, **RULE)
        step()
        record_inventory([], at=T + DAY)
        assert store.sql("SELECT live FROM entries") == [(False,)]
        assert store.totals().of(Measure.VANISHED) == 0

    def test_everyones_recalls_count_for_it_and_its_old_text_is_stale(self, store, step):
        record_decision("ADD", text="Use tabs", owner="ann", at=T, **RULE)
        step()
        record_decision("UPDATE", text="Use spaces", owner="bob", at=T + 60, **RULE)
        hits = [{"text": "Use spaces", "owner": "ann"}, {"text": "Use spaces"}, {"text": "Use tabs"}]
        for n, hit in enumerate(hits):
            step()
            record_recall("style", [RULE | hit], owner="eve", at=T + 120 + n)
        assert store.sql("SELECT recall_count FROM entries") == [(3,)]
        flags = store.sql("SELECT stale, cross_owner FROM hits ORDER BY occurred_at")
        assert flags == [(False, False), (False, False), (True, False)]

    def test_an_update_may_arrive_before_the_write_that_it_follows(self, store):
        record_decision("UPDATE", text="Use spaces", owner="bob", at=T + 60, **RULE)
        assert store.db
        record_decision("ADD", text="Use tabs", owner="ann", at=T, **RULE)
        assert store.sql("SELECT text, live FROM entries") == [("Use spaces", True)]

    @pytest.mark.parametrize("scope", ["user", "agent"])
    def test_private_entries_with_one_id_stay_apart(self, store, scope):
        for owner in ("ann", "bob"):
            record_decision("ADD", "profile", f"Is {owner}", owner=owner, scope=scope, at=T)
        assert store.live == {("ann", "profile"): 0, ("bob", "profile"): 0}
