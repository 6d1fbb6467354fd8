"""The counting rules, on both engines."""

import pytest

import memobs
from memobs import record_decision, record_inventory, record_recall
from memobs.core.clock import HOUR, SECOND
from memobs.health import curves
from memobs.store.read.rollups import Hours
from memobs.store.schema.measures import Measure

T = 1_767_225_600  # 2026-01-01T00:00:00Z


@pytest.fixture
def store(any_store):
    return any_store


def hit(id, text=None, **fields):
    return {"id": id, "text": text or f"the text of {id}", **fields}


class TestIdentity:
    def test_the_same_id_under_two_owners_is_two_entries(self, store):
        record_decision("ADD", "profile", "likes tea", owner="ann")
        record_decision("ADD", "profile", "likes coffee", owner="bob")
        record_recall("drink", [hit("profile", "likes tea")], owner="ann")
        assert store.live == {("ann", "profile"): 1, ("bob", "profile"): 0}

    def test_the_asker_and_the_entrys_owner_are_stored_apart(self, store):
        record_recall(
            "q", [hit("a", owner="bob"), hit("b"), hit("c", owner="team", scope="project")], owner="ann"
        )
        (trace,) = store.traces
        assert trace.owner == "ann"
        assert [(h.owner, h.cross_owner) for h in trace.hits] == [
            ("bob", True),
            ("ann", False),
            ("team", False),
        ]

    @pytest.mark.parametrize("apart", [False, True])
    def test_an_event_with_no_owner_attaches_to_the_only_entry(self, store, apart):
        record_decision("ADD", "a", "likes tea", owner="ann")
        if apart:
            memobs.shutdown()
        record_decision("DELETE", "a")
        assert store.live == {}
        assert [decision.owner for decision in store.decisions] == ["ann", "ann"]

    def test_it_attaches_even_when_it_arrives_first(self, store):
        record_decision("DELETE", "a", at=T + 9)
        memobs.shutdown()
        record_decision("ADD", "a", "likes tea", owner="ann", at=T)
        assert [(entry.owner, entry.live) for entry in store.entries] == [("ann", False)]

    def test_it_stays_unresolved_and_counted_between_two_owners(self, store):
        record_decision("ADD", "a", "likes tea", owner="ann")
        record_decision("ADD", "a", "likes coffee", owner="bob")
        record_decision("DELETE", "a")
        assert len(store.live) == 2
        assert store.metric("memobs_unresolved_total") == 1
        assert store.metric("memobs_decisions_total", op="DELETE") == 1

    def test_an_entry_with_no_owner_is_shared_by_those_who_recall_it(self, store):
        record_decision("ADD", "rule", "use tabs")
        for asker in ("ann", "bob"):
            record_recall("style", [hit("rule", "use tabs")], owner=asker)
        assert store.live == {(None, "rule"): 2}

    def test_a_recalled_entry_joins_but_a_deleted_one_is_not_revived(self, store):
        record_decision("ADD", "old", "x", at=T)
        record_decision("DELETE", "old", at=T + 1)
        record_recall("q", [hit("new"), hit("old", "x")], at=T + 2)
        assert store.live == {(None, "new"): 1}
        assert [h.stale for h in store.traces[0].hits] == [False, True]

    @pytest.mark.parametrize("apart", [False, True])
    def test_a_memory_with_no_id_is_known_by_its_text(self, store, apart):
        record_decision("ADD", "a", "likes tea", owner="ann")
        record_decision("ADD", text="has a cat", owner="ann")
        if apart:
            memobs.shutdown()
        record_recall("q", ["likes tea", hit("b", "has a cat")], owner="ann")
        assert store.live == {("ann", "a"): 1, ("ann", "b"): 1}


class TestNoopRatio:
    def test_failures_evictions_and_bulk_deletes_stay_out(self, store):
        record_decision("ADD", "a", "x")
        record_decision("NOOP", cause="duplicate")
        for status in ("error", "cancelled", "pending", "unknown"):
            record_decision("NOOP", status=status)
        record_decision("DELETE", "b", cause="evicted")
        record_decision("DELETE", "c", cause="bulk")
        assert curves.noop_ratio(store.totals()) == 0.5
        assert curves.mix(store.totals()) == {"ADD": 1, "UPDATE": 0, "DELETE": 2, "NOOP": 1}

    def test_a_failed_add_makes_no_entry(self, store):
        record_decision("ADD", "a", "x", status="error")
        assert store.entries == []


class TestNeverRecalled:
    def test_it_is_absent_with_no_entries(self, store):
        record_decision("NOOP")
        assert store.metric("memobs_never_recalled_ratio") is None

    def test_update_keeps_the_count_and_a_replacement_starts_at_zero(self, store):
        record_recall("q", [hit("a"), hit("b")])
        record_decision("UPDATE", "a", "new words")
        record_decision("ADD", "c", "better", replaces=["b"])
        assert store.live == {(None, "a"): 1, (None, "c"): 0}
        assert store.metric("memobs_never_recalled_ratio") == 0.5

    def test_only_injection_counts(self, store):
        record_recall("q", [hit("a"), hit("b")], injected=["b"])
        assert store.live == {(None, "a"): 0, (None, "b"): 1}

    def test_young_entries_are_not_yet_mature(self, store):
        record_decision("ADD", "a", "x", at=T)
        record_decision("ADD", "b", "y", at=T + 3 * 86400)
        days = Hours(store.db, "default", T * SECOND, T * SECOND + 264 * HOUR, 24 * HOUR)
        assert days.level(Measure.MATURE_NEVER_RECALLED) == [0] * 7 + [1, 1, 1, 2]


class TestTraces:
    def test_an_entry_counts_once_within_a_trace(self, store):
        record_recall("q", [hit("a"), hit("a")])
        assert store.live == {(None, "a"): 1}
        assert store.traces[0].retrieved == 1

    def test_tokens_are_counted_before_redaction_and_truncation(self, store):
        memobs.configure(tokens=len, max_text=20)
        text = "the key is sk-" + "a1" * 20 + " and more besides" * 9
        record_recall("q", [hit("a", text)])
        assert (store.traces[0].tokens, store.traces[0].counter) == (len(text), "len")

    def test_an_empty_trace_observes_zero_and_a_failed_one_nothing(self, store):
        record_recall("q", [])
        record_recall("q", [hit("a")], status="error")
        assert [trace.tokens for trace in store.traces] == [0, None]
        assert store.metric("memobs_recall_tokens_count") == 1
        assert store.live == {(None, "a"): 0}

    def test_an_outdated_version_is_stale_but_another_wording_is_not(self, store):
        record_decision("ADD", "a", "lives in Taipei")
        record_decision("UPDATE", "a", "lives in Tokyo")
        for text in ("lives in Taipei", "lives in Tokyo", "[2026] lives in Tokyo"):
            record_recall("where", [hit("a", text)])
        assert [trace.stale for trace in store.traces] == [1, 0, 0]
        assert store.traces[0].hits[0].text == "lives in Taipei"


class TestTime:
    def test_a_late_event_corrects_past_hours(self, store):
        record_decision("DELETE", "a", at=T + 2 * 3600)
        memobs.flush()
        record_decision("ADD", "a", "x", at=T)
        hours = Hours(store.db, "default", T * SECOND, T * SECOND + 4 * HOUR)
        assert hours.level(Measure.ENTRIES) == [1, 1, 0, 0]

    def test_an_entry_written_again_after_a_delete_shows_the_gap(self, store):
        for hour, op in enumerate(["ADD", "DELETE", "ADD"]):
            record_decision(op, "a", "x", at=T + hour * 3600)
        assert Hours(store.db, "default", T * SECOND, T * SECOND + 3 * HOUR).level(Measure.ENTRIES) == [
            1,
            0,
            1,
        ]

    def test_equal_times_are_ordered_by_id(self, store):
        record_decision("DELETE", "a", at=T, event_id="2")
        record_decision("ADD", "a", "x", at=T, event_id="1")
        assert store.live == {}


class TestInventory:
    def test_a_complete_listing_adds_and_removes(self, store):
        record_decision("ADD", "gone", "x", owner="ann")
        record_inventory([hit("found", owner="bob", scope="user", kind="fact")])
        assert store.live == {("bob", "found"): 0}
        assert store.metric("memobs_entries", scope="user", kind="fact") == 1
        assert store.totals().of(Measure.VANISHED, "lost") == 1

    def test_an_incomplete_or_unreadable_listing_removes_nothing(self, store):
        record_decision("ADD", "a", "x")
        record_inventory([], complete=False)
        record_inventory([object()])
        record_inventory(None)
        assert store.live == {(None, "a"): 0}

    def test_an_owners_listing_covers_only_that_owner(self, store):
        record_decision("ADD", "a", "x", owner="ann")
        record_decision("ADD", "b", "y", owner="bob")
        record_inventory([], owner="ann")
        assert store.live == {("bob", "b"): 0}

    def test_it_never_removes_what_was_written_after_it_began(self, store):
        record_decision("ADD", "a", "x", at=T + 5)
        memobs.flush()
        record_inventory([], at=T)
        assert store.live == {(None, "a"): 0}

    def test_it_removes_an_earlier_write_that_is_heard_of_later(self, store):
        record_inventory([], at=T + 5)
        memobs.flush()
        record_decision("ADD", "a", "x", at=T)
        assert store.live == {}

    def test_a_delete_or_a_later_listing_explains_a_vanishing(self, store):
        record_inventory([hit("a"), hit("b")], at=T)
        record_inventory([], at=T + 5)
        assert store.totals().of(Measure.VANISHED) == 2
        record_decision("DELETE", "a", at=T + 6)
        record_inventory([hit("b")], at=T + 9)
        assert store.totals().of(Measure.VANISHED) == 0

    def test_a_listing_larger_than_one_chunk_is_whole(self, store):
        record_inventory([hit(f"m{i}") for i in range(12_000)])
        record_inventory([hit(f"m{i}") for i in range(6_000)])
        record_recall("q", [hit("m1")])
        assert store.metric("memobs_entries") == len(store.live) == 6_000


class TestOnceOnly:
    def test_an_id_counts_once_even_after_its_row_is_gone(self, store):
        for _ in range(2):
            record_decision("ADD", "a", "x", event_id="e1")
        with store.db.writing():
            store._db.execute("DELETE FROM memory_decisions")
        record_decision("ADD", "a", "x", event_id="e1")
        assert store.metric("memobs_decisions_total", op="ADD") == 1


class TestLabels:
    def test_values_beyond_the_cap_share_one_series(self, store):
        for i in range(60):
            record_decision("ADD", f"m{i}", f"fact {i}", kind=f"kind-{i}")
        record_decision("DELETE", "m59")
        assert store.metric("memobs_entries", kind="other") == 11
        assert len(store.totals().by_labels(Measure.ENTRIES)) == 49


class TestCopies:
    def test_copies_are_counted_within_an_owner_and_go_when_deleted(self, store):
        texts = ["User likes tea", "User likes tea", "The user likes tea.", "User likes coffee"]
        for i, text in enumerate(texts):
            record_decision("ADD", f"m{i}", text, owner="ann")
        record_decision("ADD", "m9", texts[0], owner="bob")
        assert store.totals().by_labels(Measure.COPIES) == {("exact",): 1, ("near",): 1}
        record_decision("DELETE", "m0", owner="ann")
        record_decision("DELETE", "m2", owner="ann")
        assert store.totals().of(Measure.COPIES) == 0

    def test_storing_what_was_injected_is_an_echo_unless_the_user_said_it(self, store):
        for query in ("what should I cook?", "I am allergic to peanuts, remember"):
            record_recall(query, [hit("a", "User is allergic to peanuts")], owner="ann")
            record_decision("ADD", query, "Context: user is allergic to peanuts.", owner="ann")
        assert [decision.echo for decision in store.decisions] == [True, False]
