"""Every stored format stays readable and writable. tools/fixture.py says what the fixtures hold."""

import shutil

import pytest

import memobs
from memobs import analysis, clock
from memobs.store.admin.erasure import erase
from memobs.store.admin.retention import prune
from memobs.store.read.archived import of_turn
from memobs.store.schema.tables import metadata
from memobs.store.schema.upgrade import FORMAT
from tests.support.archive import parquet_rows, tables, views
from tests.support.store import Store
from tools import fixture


@pytest.fixture(params=["just made", *range(1, FORMAT + 1)])
def old(request, tmp_path):
    if request.param == "just made":
        fixture.make(tmp_path)
    else:
        shutil.copytree(fixture.FOLDER / f"format-{request.param}", tmp_path, dirs_exist_ok=True)
    store = Store(str(tmp_path / fixture.NAME))
    memobs.configure(db=store.location)
    yield store
    memobs.shutdown()
    store.close()


def test_it_is_read(old):
    assert tables(old.db).keys() == metadata.tables.keys()
    assert (old.live["ann", "home"], old.metric("memobs_decisions_total", op="UPDATE")) == (2, 2)
    assert analysis.sql(
        "SELECT turn, text FROM hits WHERE injected ORDER BY occurred_at", db=old.location
    ) == [
        {"turn": "old-ann", "text": "lives in Oslo"},
        {"turn": "new-ann", "text": "lives in Rome"},
    ]
    sizes = {"traces": 2, "hits": 4, "decisions": 2, "outcomes": 2, "entries": 4, "golden_results": 1}
    assert {name: len(rows) for name, rows in views(old.location, sizes).items()} == sizes
    (trace,), (decision,), (outcome,) = of_turn(old.db, "old-ann")
    assert (trace.hits[1].text, decision.reason, outcome.answer) == ("喜歡喝茶", "said so", "In Oslo.")


def test_it_is_written_pruned_and_erased(old):
    memobs.record_decision("ADD", "home", "was imported before", owner="ann", event_id="old-ann")
    memobs.record_decision("UPDATE", "home", "was erased", owner="eve")
    memobs.record_recall("where?", [{"id": "home", "text": "lives in Rome"}], owner="ann")
    assert [decision.text_after for decision in old.decisions] == ["lives in Rome"]
    assert (len(old.entries), old.live["ann", "home"], old.traces[-1].stale) == (4, 3, 0)
    prune(old.db, clock.now())
    assert len(views(old.location, ["hits"])["hits"]) == 5
    erase(old.db, "ann")
    assert parquet_rows(f"{old.location}.archive") == []
