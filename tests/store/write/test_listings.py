"""A listing that repeats what is stored rewrites nothing, and still says that its entries were alive."""

from contextlib import closing

import memobs
from memobs.core import settings
from tests.support.archive import T
from tests.support.store import Store

FACTS = [{"id": f"m{n}", "text": f"fact {n}", "owner": f"u{n % 7}"} for n in range(300)]


def test_only_what_changed_is_written(postgres):
    memobs.configure(db=postgres.new_database())

    def listed(facts, at):
        """Gives the number of live entries, and the transaction that last wrote each row."""
        memobs.record_inventory(facts, at=at)
        return len(store.live), set(store.db.query("SELECT id, xmin::text FROM memory_entries"))

    with closing(Store(settings.current().db)) as store:
        live, rows = listed(FACTS, T)
        assert (live, listed(FACTS, T + 900)) == (300, (300, rows))
        live, later = listed([FACTS[0] | {"text": "reworded"}, *FACTS[2:]], T + 1800)
        assert (live, {id for id, _ in later - rows}) == (299, {"m0", "m1"})


def test_a_late_delete_from_before_an_unchanged_listing_does_not_win(store):
    for at in (T, T + 900):
        memobs.record_inventory(FACTS, at=at)
        assert len(store.live) == 300
    memobs.record_decision("DELETE", "m0", owner="u0", at=T + 600)
    memobs.record_decision("DELETE", "m1", owner="u1", at=T + 1200)
    assert (("u0", "m0") in store.live, ("u1", "m1") in store.live) == (True, False)


def test_old_listings_are_thinned_to_one_a_day(store):
    for hour in range(30 * 24):
        memobs.record_inventory(FACTS[:1], at=T + hour * 3600)
    assert 7 * 24 < store.db.value("SELECT count(*) FROM memory_inventories") <= 8 * 24 + 24


def test_text_first_seen_while_none_was_kept_is_stored_later(store):
    memobs.configure(store_text=False)
    memobs.record_inventory(FACTS[:3])
    assert [entry.text for entry in store.entries] == [None] * 3
    memobs.configure(store_text=True)
    memobs.record_recall("q", FACTS[:1], owner="u0")
    memobs.record_decision("UPDATE", **FACTS[1])
    memobs.record_inventory(FACTS[2:3], complete=False)
    assert [entry.text for entry in store.entries] == ["fact 0", "fact 1", "fact 2"]
