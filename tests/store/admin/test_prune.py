import json
import shutil
import threading
from pathlib import Path

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import memobs
from benchmarks.history import events, record
from memobs import record_decision, record_outcome, record_recall
from memobs.core import clock
from memobs.core.clock import DAY, SECOND
from memobs.core.errors import MemobsError, StoreBusyError
from memobs.store import open_database
from memobs.store.admin import retention as pruning
from memobs.store.admin.retention import prune
from memobs.store.archive import files
from memobs.store.archive.views import EVENT_VIEWS
from memobs.store.engines.database import Lock
from memobs.store.read import history, turns
from memobs.store.schema.rows import EVENT_TABLES
from tests.support import python
from tests.support.archive import T, command, copies, files_in, metrics, parquet_rows, tables, views

START = T * SECOND


def one_turn(turn="t1", at=T, text="likes tea"):
    place = {"owner": "ann", "turn": turn, "conversation": "c", "at": at}
    hits = [{"id": "a", "text": text, "score": 1 / 3}, {"id": "b", "text": "is Bob", "owner": "bob"}]
    record_recall(text, hits, injected=["a"], latency=0.1 + 0.2, **place)
    record_decision("UPDATE", "a", "likes jam", before=text, replaces=["x", "y"], reason=text, **place)


def test_nothing_that_can_be_read_changes(any_store):
    record(any_store.location, events(300, START + 3 * DAY, days=3))
    db = any_store.db
    before = views(any_store.location), metrics(db), tables(db)
    done = prune(db, START + 2 * DAY + DAY // 2, "cold")
    assert (views(any_store.location), metrics(db)) == before[:2]
    changed = {name for name, rows in tables(db).items() if rows != before[2][name]}
    assert changed == {*EVENT_TABLES, "archive_files", "memobs_state"}
    assert (done.rows["assemble_traces"], len(any_store.traces)) == (250, 50)
    assert (done.files, len(before[0]["hits"])) == (12, 3_000)
    assert prune(db, START + 2 * DAY).files == 0


def test_the_files_are_by_day_and_make_sense_alone(store):
    one_turn(at=T + 86_399.999999)
    one_turn("t2", at=T + 86_400, text="likes figs")
    prune(store.db, clock.now())
    rows = duckdb.sql(
        "SELECT date::TEXT, turn, memory_owner, memory_id, text, injected, cross_owner "
        "FROM read_parquet('memobs.db.archive/hits/*/*.parquet', hive_partitioning = true) ORDER BY 1, rank"
    )
    assert rows.fetchall() == [
        ("2026-01-01", "t1", "ann", "a", "likes tea", True, False),
        ("2026-01-01", "t1", "bob", "b", "is Bob", False, True),
        ("2026-01-02", "t2", "ann", "a", "likes figs", True, False),
        ("2026-01-02", "t2", "bob", "b", "is Bob", False, True),
    ]
    assert Path("memobs.db.archive").stat().st_mode & 0o077 == 0


def test_an_archived_turn_reads_as_it_did_live(any_store):
    one_turn()
    record_recall("nothing", [], turn="t1", status="error", at=T + 1)
    record_decision("NOOP", text="likes jam", owner="ann", turn="t1", at=T + 2)
    record_outcome(True, "Tea, then.", turn="t1", at=T + 3)
    db, live = any_store.db, (any_store.traces, any_store.decisions, any_store.outcomes)
    assert history.archived_turn(db, "t1") == ([], [], [])
    one_turn("t2", at=T + 4)
    decisions = any_store.decisions
    prune(db, clock.now(), "cold")
    assert history.traces(db) == []
    assert history.archived_turn(db, "t1") == live
    assert history.archived_decisions(db, "entry = ?", [decisions[0].entry]) == [decisions[0], decisions[2]]


def test_an_archived_trace_is_found_by_its_event_id(store):
    one_turn()
    record_recall("alone", [{"id": "m9", "text": "has a cat"}], at=T + 5)
    ids = [trace.event_id for trace in store.traces]
    live = [turns.find(store.db, id) for id in ids]
    assert {turn.id for turn in live} == {"t1", ids[-1]}
    prune(store.db, clock.now(), "cold")
    assert [turns.find(store.db, id) for id in ids] == live
    assert turns.find(store.db, "no such id") is None


def test_any_text_and_score_survive(store):
    texts = st.text(st.characters(codec="utf-8"), min_size=1) | st.sampled_from(["null", "[1]", '"', "\\"])
    scores = st.none() | st.floats(allow_nan=False, allow_infinity=False)

    @settings(max_examples=4)
    @given(st.lists(st.tuples(texts, scores), min_size=30, max_size=30))
    def check(hits):
        turn = f"turn-{clock.now()}"
        for text, score in hits:
            record_recall(text, [{"text": text, "score": score}], turn=turn, at=T)
        live = store.traces
        prune(store.db, clock.now())
        assert history.archived_turn(store.db, turn).traces == live

    check()


def test_a_busy_day_and_a_late_event_get_more_files(store, monkeypatch):
    monkeypatch.setattr(pruning, "FILE_ROWS", 2)
    for n in range(5):
        record_outcome(True, f"answer {n}", at=T)
    assert prune(store.db, clock.now()).files == 3
    record_outcome(True, "late", at=T)
    assert prune(store.db, clock.now()).files == 1
    assert [row[0] for row in views(store.location, ["outcomes"])["outcomes"]] == [1, 2, 3, 4, 5, 6]


def test_writers_and_readers_go_on_meanwhile(any_store):
    db, stop, sent = any_store.db, threading.Event(), []

    def write():
        while not stop.is_set():
            record_outcome(True, at=T)
            assert memobs.flush(120)
            sent.append(1)
            stop.wait(0.02)

    def prune_often():
        with open_database(any_store.location) as other:
            while not stop.is_set():
                prune(other, clock.now(), "cold")

    threads = [threading.Thread(target=work) for work in (write, prune_often)]
    for thread in threads:
        thread.start()
    try:
        while threads[1].is_alive() and db.value("SELECT count(*) FROM archive_files") < 6:
            least = len(sent)
            keys = [row[0] for row in views(any_store.location, ["outcomes"])["outcomes"]]
            assert keys == list(range(1, max(len(keys), least) + 1))
        assert all(thread.is_alive() for thread in threads)
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    assert len(views(any_store.location, ["outcomes"])["outcomes"]) == len(sent)


def test_killed_at_any_step_it_loses_and_doubles_nothing(any_database, request, tmp_path):
    record_recall("drink", [{"id": "a", "text": "likes tea"}], owner="ann", at=T)
    steps, sqlite = 11, any_database.db.dialect == "sqlite"
    expected = views(any_database.location, ["traces", "hits"])
    if sqlite:
        locations = copies(any_database, tmp_path, steps)
    else:
        memobs.shutdown()
        any_database.close()
        template = f"TEMPLATE {any_database.location.rpartition('/')[2]}"
        locations = [request.getfixturevalue("postgres").new_database(template) for _ in range(steps)]
        for n, location in enumerate(locations):
            with open_database(location) as db:
                prune(db, 0, f"copy-{n}.db.archive")
    fates = python("-m", "tests.support.killing", "prune", *locations).stdout.split()
    assert fates == ["killed"] * (steps - 1) + ["finished"]
    for n, location in enumerate(locations):
        assert views(location, expected) == expected
        with open_database(location) as db:
            prune(db, clock.now())
            assert history.traces(db) == []
        assert parquet_rows(f"copy-{n}.db.archive") == expected["hits"] + expected["traces"]


@pytest.mark.parametrize("damage", ["cut short", "another value"])
def test_rows_stay_if_the_file_does_not_read_back(store, monkeypatch, damage):
    def spoil(path):
        if damage == "cut short":
            path.write_bytes(path.read_bytes()[:-20])
        else:
            duckdb.sql(f"SELECT * REPLACE ('no' AS answer) FROM read_parquet('{path}')").write_parquet(
                "other"
            )
            shutil.move("other", path)

    monkeypatch.setattr(files, "_sync", spoil)
    record_outcome(True, "yes", at=T)
    with pytest.raises(MemobsError, match=r"memobs\.db\.archive"):
        prune(store.db, clock.now())
    assert (len(store.outcomes), files_in("memobs.db.archive")) == (1, [])


def test_only_one_changes_the_archive_at_a_time(any_store):
    with any_store.db.exclusive(Lock.ARCHIVE), open_database(any_store.location, timeout=0.05) as other:
        with pytest.raises(StoreBusyError, match="a running prune"):
            prune(other, clock.now(), "cold")
        one_turn()
        assert len(any_store.traces) == 1


def test_old_receipts_go_and_the_newest_stays(store):
    db = store.db
    rows = [("gone", 1, 0, 0), ("recent", 1, 20 * DAY, 0), ("newest", 1, 40 * DAY, 0)]
    db.insert("writer_receipts", ("writer", "batch", "stored_at", "lag"), rows)
    prune(db, 0)
    assert db.query("SELECT writer FROM writer_receipts ORDER BY 1") == [("newest",), ("recent",)]


class TestFolder:
    def test_a_moved_archive_is_missed_until_it_is_named(self, store, monkeypatch):
        one_turn()
        prune(store.db, clock.now(), "first")
        expected, awkward = views(store.location, EVENT_VIEWS), "it's [a] *cold* 倉庫?"
        Path("first").rename(awkward)
        one_turn("t2")
        for action in (lambda: views(store.location), lambda: prune(store.db, clock.now())):
            with pytest.raises(MemobsError, match=r"first/.* is missing.*MEMOBS_ARCHIVE"):
                action()
        monkeypatch.setenv("MEMOBS_ARCHIVE", awkward)
        assert prune(store.db, clock.now()).files == 3
        monkeypatch.delenv("MEMOBS_ARCHIVE")
        assert views(store.location, ["hits"])["hits"][:2] == expected["hits"]

    def test_files_that_memobs_did_not_list_are_left_alone(self, store):
        theirs = Path("memobs.db.archive/traces/date=2026-01-01/theirs.parquet")
        theirs.parent.mkdir(parents=True)
        theirs.write_text("not ours")
        one_turn()
        prune(store.db, clock.now())
        assert (theirs.read_text(), len(views(store.location, ["traces"])["traces"])) == ("not ours", 1)

    @pytest.mark.parametrize(
        ("folder", "message"),
        [("s3://bucket/x", "not a URL"), ("no/such/place", "does not exist"), ("memobs.db", "File exists")],
    )
    def test_a_bad_one_is_named_and_nothing_moves(self, store, folder, message):
        one_turn()
        with pytest.raises(MemobsError, match=message):
            prune(store.db, clock.now(), folder)
        assert len(store.traces) == 1

    def test_postgres_needs_one(self, postgres):
        url = postgres.new_database()
        with open_database(url, create=True) as db, pytest.raises(MemobsError, match="--archive"):
            prune(db, clock.now())


def test_the_command_and_a_second_import_after_it(store):
    line = {"type": "decision", "at": "2020-01-01T00:00:00Z", "op": "ADD", "id": "m1"}
    Path("old.jsonl").write_text(json.dumps(line))
    command("import", "old.jsonl")
    record_decision("NOOP")
    assert memobs.flush(120)
    report = json.loads(command("prune", "--older-than", "30d", "--json"))
    assert (report["rows"], report["files"]) == ({"memory_decisions": 1}, 1)
    assert "Already there: 1" in command("import", "old.jsonl")
    assert "No event is older than 30d" in command("prune", "--older-than", "30d")
    with pytest.raises(MemobsError, match="not a duration"):
        command("prune", "--older-than", "30")
    assert [decision.op for decision in store.decisions] == ["NOOP"]
