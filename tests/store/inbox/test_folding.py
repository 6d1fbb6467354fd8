"""Accepting events into the inbox of a real PostgreSQL, and folding them in partitions."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from memobs.core import clock
from memobs.core.clock import HOUR, MINUTE
from memobs.core.errors import BacklogFullError
from memobs.core.events import Decision, Hit, Inventory, Origin, Outcome, Recall, Write
from memobs.core.settings import Settings
from memobs.export.prometheus import read_families
from memobs.files.config_file import Config
from memobs.health import findings
from memobs.records.prepare import Preparer
from memobs.records.types import OutcomeRecord, Stamp, TraceRecord
from memobs.store import (
    Folder,
    InboxWriter,
    Measure,
    Progress,
    Receipt,
    Writer,
    history,
    open_database,
    rollups,
)
from memobs.store.admin.erasure import erase
from memobs.store.inbox import folding, partitions
from memobs.store.inbox.encoding import decode, encode
from memobs.store.inbox.partitions import BUCKETS, bucket_of, lane_of
from memobs.store.write.fold.hits import Hits
from memobs.text.tokens import counter_for
from tests.support.archive import tables
from tests.support.awkward import awkward_events

T = clock.parse_time("2026-01-01")
TEA = Hit("tea", "Likes tea")


class Fleet:
    def __init__(self, url, stack):
        self.url, self._stack, self._sent = url, stack, 0
        self.db = self.connect()

    def connect(self):
        return self._stack.enter_context(open_database(self.url, create=True, timeout=5))

    def folder(self):
        return Folder(self.connect(), self.connect(), 200)

    def records(self, events):
        preparer = Preparer(Settings(), b"key", counter_for("estimate"))
        first, self._sent = self._sent, self._sent + len(events)
        return [preparer.prepare(event, f"e{n:06}") for n, event in enumerate(events, first)]

    def accept(self, *events, limit=10**6, **options):
        return InboxWriter(self.db, 200, limit).write(self.records(events), **options)

    def total(self, measure, *labels, system="default"):
        return rollups.totals(self.db)[system].of(measure, *labels)


@pytest.fixture
def new_fleet(postgres):
    with ExitStack() as stack:
        yield lambda: Fleet(postgres.new_database(), stack)


@pytest.fixture
def fleet(new_fleet):
    return new_fleet()


def recall(owner, at=T, hits=(TEA,), **origin):
    return Recall(Origin(at, owner=owner, **origin), "what to drink?", hits)


def fold_all(folder):
    while folder.step() is not Progress.EMPTY:
        pass


def settle(fleet):
    """Give the labels their places, which takes a writer who is alone, and give a folder."""
    fleet.accept(recall("first", T - HOUR))
    fold_all(folder := fleet.folder())
    return folder


def told(db):
    """All that a user can see, without the numbers of rows."""
    traces = [t._replace(hits=[hit._replace(entry=None) for hit in t.hits]) for t in history.traces(db)]
    hours = {row[:-1]: round(row[-1], 3) for row in tables(db)["rollup_hours"] if round(row[-1], 3)}
    decisions = [decision._replace(entry=None) for decision in history.decisions(db)]
    return traces, decisions, history.outcomes(db), sorted(history.entries(db), key=repr), hours


@pytest.mark.parametrize("seed", [1, 2])
def test_records_read_back_from_the_inbox(seed):
    preparer = Preparer(Settings(), b"key", counter_for("estimate"))
    records = [preparer.prepare(event, "id") for event in awkward_events(seed, 60)]

    def plain(value):
        if isinstance(value, TraceRecord):
            hits = [(hit.memory, hit.key, hit.cross_owner) for hit in value.hits]
            return plain(tuple(value._replace(hits=hits, searches=(), assembly=None)))
        kind = type(value).__name__ if hasattr(value, "_fields") else None
        return (kind, *map(plain, value)) if isinstance(value, tuple | list) else value

    found, lost = decode(encode(records, {"invalid": 2}))
    assert (plain(found), lost) == (plain(records), {"invalid": 2})


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_inbox_gives_what_one_writer_would(new_fleet, seed):
    direct, queued = new_fleet(), new_fleet()
    records, folder = direct.records(awkward_events(seed, 100)), queued.folder()
    for start in range(0, len(records), 3):
        Writer(direct.db, 200).write(records[start : start + 3])
        InboxWriter(queued.db, 200, 10**6).write(records[start : start + 3])
        fold_all(folder)
    assert told(queued.db) == told(direct.db)


@pytest.mark.parametrize("shared", [0, 0.02], ids=["each their own", "some shared"])
def test_folders_side_by_side_give_what_one_writer_would(new_fleet, monkeypatch, shared):
    monkeypatch.setattr(folding, "_AT_ONCE", 20)
    rng, events = random.Random(1), []
    for n in range(1_500):
        owner, system, tags = f"u{rng.randrange(60)}", rng.choice("ab"), (("release", f"v{n // 700}"),)
        origin, id = Origin(T + n * MINUTE, system, owner, f"t{n}", tags=tags), f"{owner}-{rng.randrange(5)}"
        hits = (
            Hit(id, f"{id} likes tea", owner),
            *[Hit("rule", "Be kind", "team")] * (rng.random() < shared),
        )
        decision = Decision(rng.choice(["ADD", "UPDATE", "DELETE"]), id, f"{id} likes {rng.choice('ab')}")
        events.append(
            rng.choice([Recall(origin, "q", hits), Write(origin, (decision,)), Outcome(origin, True)])
        )
    direct, queued = new_fleet(), new_fleet()
    records = direct.records(events)
    Writer(direct.db, 200).write(records)
    for start in range(0, len(records), 50):
        InboxWriter(queued.db, 200, 10**6).write(records[start : start + 50])
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(fold_all, [queued.folder() for _ in range(3)]))
    assert told(queued.db) == told(direct.db)
    assert tables(queued.db)["deploy_marks"] == tables(direct.db)["deploy_marks"]


def test_a_leased_partition_waits_for_its_holder_to_die_and_the_others_do_not(fleet):
    folder, holder = settle(fleet), fleet.connect()
    assert bucket_of("ann") != bucket_of("bob")
    fleet.accept(*(recall(owner, hits=(TEA._replace(owner=owner),)) for owner in ("ann", "bob")))
    holder.execute("BEGIN")
    assert holder.lease(lane_of("default") * (BUCKETS + 1) + 1 + bucket_of("ann"))
    assert [folder.step(), folder.step()] == [Progress.FOLDED, Progress.LEASED]
    assert [trace.owner for trace in history.traces(fleet.db)] == ["first", "bob"]
    holder.close()
    fold_all(folder)
    assert fleet.total(Measure.TRACES) == 3


def test_events_are_accepted_while_another_writer_has_the_lock(fleet):
    with fleet.connect().writing():
        assert len(fleet.accept(recall("ann"), receipt=Receipt("w", 1, 0))) == 1
    fleet.accept(recall("ann"), receipt=Receipt("w", 1, 0))
    assert [len(fleet.accept(recall("bob", event_id="once"))) for _ in range(2)] == [1, 0]
    fold_all(fleet.folder())
    assert fleet.total(Measure.TRACES) == 2


def test_a_delete_that_names_no_owner_keeps_its_place_among_the_owners_events(fleet):
    folder = settle(fleet)
    fleet.accept(Write(Origin(T, owner="ann"), (Decision("ADD", "m1", "Lives in Oslo"),)))
    fleet.accept(Write(Origin(T + 1), (Decision("DELETE", "m1"),)))
    fleet.accept(recall("ann", T + 2, (Hit("m1", "Lives in Oslo"),)))
    fold_all(folder)
    assert history.traces(fleet.db)[-1].stale == 1


def test_a_long_listing_lets_later_events_pass_and_still_shows_what_is_gone(fleet, monkeypatch):
    monkeypatch.setattr(partitions, "PIECE", 10)
    folder = settle(fleet)
    fleet.accept(Inventory(Origin(T), tuple(Hit(f"m{n}", f"text {n}", f"u{n}") for n in range(50))))
    fleet.accept(recall("ann", T + 1))
    assert [folder.step(), folder.step()] == [Progress.FOLDED] * 2
    assert (fleet.total(Measure.TRACES), fleet.total(Measure.INVENTORIES)) == (2, 0)
    fold_all(fleet.folder())
    assert [entry.owner for entry in history.entries(fleet.db) if not entry.live] == ["first"]
    assert fleet.total(Measure.ENTRIES) == 51


def test_an_ambiguous_id_in_one_piece_keeps_the_whole_listing_from_removing(fleet, monkeypatch):
    monkeypatch.setattr(partitions, "PIECE", 2)
    fleet.accept(recall("ann"), recall("bob"))
    fleet.accept(Inventory(Origin(T + 1), (TEA, *(Hit(f"m{n}", "text") for n in range(5)))))
    while fleet.folder().step() is Progress.FOLDED:  # Each piece goes to another replica.
        pass
    assert all(entry.live for entry in history.entries(fleet.db))
    assert fleet.total(Measure.INVENTORIES, "partial") == 1


def test_a_bug_costs_only_the_event_that_meets_it(fleet, monkeypatch, swallowed):
    folder, recalled = settle(fleet), Hits.recalled
    monkeypatch.setattr(Hits, "recalled", lambda f, t: 1 / 0 if t.stamp.owner == "u3" else recalled(f, t))
    fleet.accept(*(recall(f"u{n}") for n in range(10)), lost={"buffer_full": 7})
    fold_all(folder)
    assert fleet.total(Measure.TRACES) == len(history.entries(fleet.db)) == 10
    lost = rollups.totals(fleet.db)[""].by_labels(Measure.DROPPED)
    assert lost == {("internal_error",): 1, ("buffer_full",): 7}
    assert {type(bug) for bug in swallowed} == {ZeroDivisionError}
    swallowed.clear()


def test_erasure_empties_the_inbox_and_keeps_the_owner_out_of_it(fleet):
    hers = (Hit("zebra-1", "Keeps a zebra"),)
    fleet.accept(recall("ann-zebra", T, hers, turn="t1"), Outcome(Origin(T + 1, turn="t1"), True, "A zebra"))
    erase(fleet.db, "ann-zebra")
    fleet.accept(recall("ann-zebra", T + 2, hers))
    assert fleet.db.value("SELECT count(*) FROM inbox") == 1
    assert "zebra" not in repr(tables(fleet.db))
    fold_all(fleet.folder())
    assert "zebra" not in repr(tables(fleet.db))
    assert [entry.recall_count for entry in history.entries(fleet.db)] == [2]


def test_a_backlog_is_bounded_and_measured_and_warned_of(fleet, monkeypatch):
    def state(now):
        monkeypatch.setattr(clock, "now", lambda: now)
        samples = [s for family in read_families(fleet.db, Config()) for s in family.samples]
        backlog = sorted(s.value for s in samples if s.labels.get("stage") == "inbox")
        return backlog, [(f.check, f.start) for f in findings.current(fleet.db, Config(), now).findings]

    assert state(T) == ([0, 0], [])
    fleet.accept(recall("ann"), recall("bob"), limit=2)
    with pytest.raises(BacklogFullError):
        fleet.accept(recall("eve"), limit=2)
    assert state(T + 9 * MINUTE) == ([2, 540], [])
    assert state(T + 150 * MINUTE) == ([2, 9_000], [("backlog", T + HOUR)])
    fold_all(fleet.folder())
    assert state(T + 151 * MINUTE) == ([0, 0], [("backlog", T + HOUR)])
    assert state(T + 190 * MINUTE) == ([0, 0], [])


def test_a_long_backlog_is_not_counted_for_each_request(postgres, monkeypatch):
    with open_database(postgres.new_database(), create=True) as db:
        writer, counts, value = InboxWriter(db, 200, 10), [], db.value

        def slowly(sql, *parameters):
            if "sum(events)" in sql:
                counts.append(time.sleep(0.3))
            return value(sql, *parameters)

        monkeypatch.setattr(db, "value", slowly)
        outcome = OutcomeRecord(Stamp(1, "e", "default", None, None, None, None, None), True, None)
        for _ in range(10):
            writer.write([outcome])
        with pytest.raises(BacklogFullError):
            writer.write([outcome])
    assert len(counts) == 1
