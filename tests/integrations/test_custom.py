import asyncio
import copy
import pickle
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

import memobs
from memobs.capture import outlet
from memobs.core.events import Hit
from memobs.integrations import Partial, adapter_for, registry
from memobs.integrations.hooks import diffing
from memobs.integrations.hooks.results import Listing
from tests.support import ROOT, python
from tests.support.notes import AsyncNotes, LateNotes, Notes
from tests.support.servers import eventually
from tests.support.systems import Blocking, by_turn, concurrently, verdicts, warnings_in


@pytest.fixture(autouse=True)
def no_background_listing(store):
    memobs.configure(inventory_interval=0)


@pytest.mark.parametrize("kind", [Notes, AsyncNotes])
def test_writes_that_state_nothing_are_diffed(store, kind):
    notes = Blocking(memobs.instrument(kind(pet="pet: cat")))
    for text in ("home: Taipei", "home: Taipei", "home: Tokyo", "small talk", "home:"):
        notes.write(text, owner="ana")
    notes.recall("cat", "ana", 3)
    notes.delete("pet", "ana")
    notes.delete("pet", "ana")

    assert verdicts(store) == ["ADD", "NOOP duplicate", "UPDATE", "NOOP", "DELETE", "DELETE", "NOOP missing"]
    assert {(d.evidence, d.owner) for d in store.decisions} == {("diff", "ana")}
    assert (store.decisions[2].text_before, store.decisions[3].text_after) == ("home: Taipei", "small talk")
    assert [[hit.id for hit in trace.hits] for trace in store.traces] == [["pet"]]


def test_stated_decisions_are_believed_and_spare_the_listings(store):
    class Stating(Notes):
        def write(self, text, owner):
            return {"op": "NOOP", "cause": "rejected", "reason": "too short"} if text else []

    notes = memobs.instrument(Stating())
    for text in ("a", "b", ""):
        notes.write(text, "ana")

    assert verdicts(store) == ["NOOP rejected", "NOOP rejected", "NOOP empty"]
    assert notes.listings == 1


@pytest.mark.parametrize(
    "result",
    [
        "note-1",
        7,
        True,
        ["note-1", "note-2"],
        {"id": "note-1", "text": "a"},
        {"status": "ok"},
        {"status": 201},
        iter("ab"),
    ],
    ids=lambda result: type(result).__name__,
)
def test_a_result_that_is_no_decision_is_passed_on_and_the_write_is_diffed(store, caplog, result):
    class Naming(Notes):
        def write(self, text, owner):
            super().write(text, owner)
            return result

    assert memobs.instrument(Naming()).write("a", "ana") is result
    assert warnings_in(caplog) == []
    assert verdicts(store) == ["ADD"]


def test_an_exception_passes_through_and_the_next_write_is_judged(store):
    notes = memobs.instrument(Notes())
    with pytest.raises(AttributeError, match="partition"):
        notes.write(None, "ana")
    notes.write("a", "ana")

    assert verdicts(store) == ["error", "ADD"]


def test_a_listing_that_fails_or_is_partial_gives_unknown(store, caplog):
    notes = memobs.instrument(Notes())
    notes.list = lambda owner: Partial(Notes.list(notes, owner))
    notes.write("a", "ana")
    notes.list = lambda owner: 1 / 0
    notes.write("b", "ana")

    assert len(notes.notes) == 2
    assert verdicts(store) == ["unknown"] * 2
    [warning] = warnings_in(caplog)
    assert "Notes.write raised ZeroDivisionError" in warning


def test_a_late_write_is_pending_until_it_settles(store):
    notes = memobs.instrument(LateNotes())
    with memobs.turn("t1"):
        notes.write("home: Taipei", "ana")
    with memobs.turn("t2"):
        notes.write("small talk", "ana")
    assert verdicts(store) == ["pending"] * 2
    assert not store.metric("memobs_decisions_total")
    notes.land()

    eventually(lambda: len(store.decisions) == 4)
    assert by_turn(store) == {"t1": ["pending", "ADD"], "t2": ["pending", "NOOP"]}


def test_once_the_application_has_seen_it_settle_it_is_recorded(store):
    notes = memobs.instrument(LateNotes())
    notes.write("home: Taipei", "ana")
    notes.land()

    assert notes.settle(1) is True
    assert verdicts(store) == ["pending", "ADD"]


def test_a_write_that_never_settles_ends_as_unknown(store, monkeypatch):
    monkeypatch.setattr(diffing, "SETTLE_TIMEOUT", 0)
    memobs.instrument(LateNotes()).write("home: Taipei", "ana")

    eventually(lambda: sorted(verdicts(store)) == ["pending", "unknown"])


def test_a_late_write_of_a_probe_stays_out_of_the_curves(store):
    notes, seen = memobs.instrument(LateNotes()), []
    with outlet.diverted(seen.append):
        notes.write("home: Taipei", "ana")
    notes.land()

    eventually(lambda: len(seen) == 2)
    assert store.decisions == []


@pytest.mark.parametrize("form", ["threads", "tasks"])
def test_overlapping_writes_count_each_change_once(store, form):
    texts, together = ["a: 1", "b: 1", "pet: dog", "home: Taipei"], threading.Barrier(4)

    class Slow(Notes):
        def write(self, text, owner):
            together.wait(60)
            super().write(text, owner)

    notes = memobs.instrument(
        (Slow if form == "threads" else AsyncNotes)(pet="pet: cat", home="home: Taipei")
    )

    async def in_task(number):
        await notes.write(texts[number], "ana")

    if form == "threads":
        concurrently(lambda number: notes.write(texts[number], "ana"), 4)
    else:
        asyncio.run(concurrently(in_task, 4))

    def settled():
        return {turn: [v for v in seen if v != "pending"] for turn, seen in by_turn(store).items()}

    eventually(lambda: all(settled().values()))
    assert settled() == {"t0": ["ADD"], "t1": ["ADD"], "t2": ["UPDATE"], "t3": ["NOOP duplicate"]}


ENTRIES = st.dictionaries(st.sampled_from("abcde"), st.sampled_from("xyz"))


@given(ENTRIES, ENTRIES, st.booleans(), st.booleans())
def test_a_diff_turns_one_listing_into_the_other(old, new, old_whole, new_whole):
    before, after = (tuple(Hit(*entry) for entry in each.items()) for each in (old, new))
    replayed = dict(old)
    for change in diffing.changes(Listing(before, old_whole), Listing(after, new_whole)):
        assert replayed.pop(change.id, None) == change.before
        replayed |= {} if change.op == "DELETE" else {change.id: change.text}

    kept = {id: text for id, text in old.items() if not new_whole}
    assert replayed == kept | {id: text for id, text in new.items() if old_whole or id in old}


def test_a_second_copy_with_no_id_is_an_add():
    once, twice = (Listing((Hit(text="a"),) * count, True) for count in (1, 2))

    assert [change.op for change in diffing.changes(once, twice)] == ["ADD"]


def test_copies_and_pickles_stay_observed(store):
    notes = memobs.instrument(Notes(), system="notes")
    clones = [copy.deepcopy(notes), pickle.loads(pickle.dumps(notes)), memobs.instrument(notes)]
    for clone in clones:
        clone.write("a", "ana")
    copy.copy(notes).write("a", "ana")

    assert verdicts(store) == ["ADD"] * 3 + ["NOOP duplicate"]
    assert {decision.system for decision in store.decisions} == {"notes"}


def test_disabled_it_gives_the_object_itself(monkeypatch):
    monkeypatch.setenv("MEMOBS_DISABLED", "1")
    notes = Notes()

    assert memobs.instrument(notes) is notes


@pytest.mark.parametrize(
    ("thing", "named"), [({}, "a dict"), (Notes, "the class Notes"), (None, "a NoneType")]
)
def test_anything_else_is_refused_with_what_would_do(thing, named):
    with pytest.raises(memobs.MemobsError, match=f"cannot attach to {named}. It takes an instance from Mem0"):
        memobs.instrument(thing)
    assert adapter_for(thing) is None


def test_a_namespace_is_refused_where_there_are_none():
    with pytest.raises(memobs.MemobsError, match="namespace= is for LangGraph"):
        memobs.instrument(Notes(), namespace=("{owner}",))


def test_support_reports_versions_without_importing_the_systems(monkeypatch):
    script = (
        "import sys, memobs; heavy = {'wrapt', 'asyncio', 'mem0', 'langgraph'} & sys.modules.keys();"
        "from memobs.integrations.registry import support; support();"
        "print(heavy | {'mem0', 'langgraph'} & sys.modules.keys())"
    )
    assert python("-c", script).stdout == "set()\n"

    monkeypatch.setattr(registry, "version_of", {"mem0ai": "1.0.11", "langmem": "9.0"}.get)
    found = {each.name: each for each in registry.support()}
    assert [(found[name].version, found[name].tested) for name in ("Mem0", "LangMem", "MemOS")] == [
        ("1.0.11", True),
        ("9.0", False),
        (None, False),
    ]
    assert "tested with 0.0.30" in found["LangMem"].sees


def test_the_versions_called_tested_are_those_installed_and_documented():
    pinned = "".join(path.read_text() for path in (ROOT / "tests" / "requirements").iterdir())
    pinned += (ROOT / "tools" / "integration_tests.py").read_text()
    table = (ROOT / "docs" / "integrations.md").read_text()

    for known in registry.KNOWN:
        for version in known.tested:
            assert f"{known.package}=={version}" in pinned
            assert f"| {known.name} {version} " in table


def test_a_failure_that_write_returns_is_no_noop(store):
    class Failing(Notes):
        def write(self, text, owner):
            return {"status": "error"}

    memobs.instrument(Failing()).write("a", "ana")
    assert verdicts(store) == ["error"]


def test_an_adapter_that_can_be_called_still_can(store):
    class Memory:
        write = list = lambda self, *_: []

        def recall(self, query, owner=None, k=5):
            return ["Likes tea"]

        def __call__(self, query):
            return self.recall(query)

    assert memobs.instrument(Memory())("tea") == ["Likes tea"]
    assert [trace.query for trace in store.traces] == ["tea"]
