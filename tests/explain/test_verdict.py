"""The verdict is judged from the store as it was, for that owner, and is unknown when it could be wrong."""

import random

import pytest

import memobs
from memobs.core import clock
from memobs.store.admin.retention import prune
from memobs.store.schema.measures import NO_SYSTEM, Measure
from memobs.store.write.tally import Tally
from tests.support.explaining import ask, at, verdict, write


def told(store, turn, expected, owner=None):
    found = verdict(store, turn, expected, owner)
    return found.name, found.write and found.write.event_id


def test_one_fact_through_its_life(any_store):
    ask(0)
    write(1, "ADD", "m1", "Likes tea")
    ask(2)
    write(3, "UPDATE", "m1", "Likes coffee")
    ask(4)
    write(5, "UPDATE", "m1", "Likes tea")
    ask(6, {"m1": "Likes tea"}, injected=[])
    ask(7, {"m1": "Likes tea"})
    write(8, "DELETE", "m1")
    ask(9)
    write(10, "ADD", "m1", "Likes tea")
    ask(11)
    assert [told(any_store, f"t{minute}", "tea") for minute in (0, 2, 4, 6, 7, 9, 11)] == [
        ("never_written", "w1"),
        ("not_retrieved", "w1"),
        ("deleted", "w3"),
        ("not_injected", "w5"),
        ("injected", "w5"),
        ("deleted", "w8"),
        ("not_retrieved", "w10"),
    ]


@pytest.mark.parametrize("with_ids", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_a_model_of_the_store_in_any_order_and_once_archived(store, seed, with_ids):
    chance, facts = random.Random(seed), ["tea", "jazz", "oslo", "vim"]
    held, ever, events, expected = {"ana": {}, "ben": {}}, set(), [], {}
    for minute in range(70):
        owner, fact = chance.choice(list(held)), chance.choice(facts)
        own, roll = held[owner], chance.random()
        id = chance.choice(list(own) or [None])
        if roll < 0.4:
            name = "not_retrieved" if fact in own.values() else "deleted" if (owner, fact) in ever else None
            expected[f"t{minute}", fact] = name or "never_written"
            events.append((ask, minute, {"owner": owner}))
            continue
        if id and (roll < 0.55 or fact in own.values()):
            change = {"op": "DELETE", "id": id, "before": own.pop(id)}
        elif id and roll < 0.7:
            change, own[id] = {"op": "UPDATE", "id": id, "text": fact, "before": own[id]}, fact
        elif id and roll < 0.8 and with_ids:
            change = {"op": "ADD", "id": f"m{minute}", "text": fact, "replaces": [id]}
            own[f"m{minute}"] = fact
            del own[id]
        else:
            change, own[f"m{minute}"] = {"op": "ADD", "id": f"m{minute}", "text": fact}, fact
        ever |= {(owner, text) for text in own.values()}
        events.append((write, minute, change | {"owner": owner} | ({} if with_ids else {"id": None})))
    chance.shuffle(events)
    for number, (record, minute, arguments) in enumerate(events):
        record(minute, **arguments)
        if number % 10 == 0:
            memobs.flush(60)

    assert len(set(expected.values())) == 3
    assert {case: verdict(store, *case).name for case in expected} == expected
    if seed == 0:
        prune(store.db, clock.now())
        assert store.decisions == store.traces == []
        assert [verdict(store, *case).name for case in list(expected)[::5]] == list(expected.values())[::5]


def test_a_noop_that_swallowed_the_fact_is_found_even_in_the_archive(any_store, tmp_path):
    write(1, "NOOP", "m0", "Is allergic to shellfish", cause="duplicate")
    write(2, "NOOP", text="Ben is allergic to shellfish", owner="ben")
    ask(3)
    write(4, "NOOP", text="Still allergic to shellfish")
    assert told(any_store, "t3", "shellfish") == ("never_written", "w1")
    prune(any_store.db, clock.now(), str(tmp_path / "archive"))
    assert told(any_store, "t3", "shellfish") == ("never_written", "w1")
    assert "NOOP swallowed" in verdict(any_store, "t3", "shellfish").summary


def test_a_failed_write_is_named_and_is_no_noop(store):
    write(1, "ADD", "m1", "Likes tea", status="error")
    ask(2)
    assert told(store, "t2", "tea") == ("never_written", "w1")
    assert "the write failed" in verdict(store, "t2", "tea").summary


def test_a_turns_own_write_comes_after_its_search_even_at_the_same_instant(store):
    ask(1)
    write(1, "ADD", "m1", "Likes tea", turn="t1")
    write(1, "ADD", "m2", "Likes jazz", event_id="earlier")
    assert [verdict(store, "t1", fact).name for fact in ("tea", "jazz")] == ["never_written", "not_retrieved"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Lives in ZÜRICH", "zürich"),
        ("Lives on Hauptstraße", "HAUPTSTRASSE"),
        ("Uses ＶＩＭ", "vim"),
        ("住在台北市", "台北"),
        ("Likes\n  green tea", "likes green"),
        ("Is 100% sure; it's a_b\\c", "100% sure; it's a_b\\"),
    ],
)
def test_text_matches_whatever_its_case_spacing_and_form(any_store, text, expected):
    write(1, "ADD", "m1", text)
    ask(2)
    assert verdict(any_store, "t2", expected).name == "not_retrieved"
    assert verdict(any_store, "t2", f"{expected[0]}%{expected[-1]}").name == "never_written"


def test_it_looks_at_the_owners_memories_and_shared_ones_in_the_system_searched(store):
    write(1, "ADD", "m1", "Likes tea", owner="ben")
    write(2, "ADD", "m2", "Likes jazz", system="other")
    write(3, "ADD", "m3", "The office is in Oslo", owner=None)
    write(4, "ADD", "m4", "Deploys are on Friday", owner="team", scope="project")
    ask(5, [{"id": "m5", "text": "We use Go", "owner": "team", "scope": "project"}])
    names = [verdict(store, "t5", fact).name for fact in ("tea", "jazz", "oslo", "friday")]
    assert names == ["never_written", "never_written", "not_retrieved", "not_retrieved"]


def test_owners_who_share_a_turn_id_are_judged_apart(store):
    ask(1, {"m1": "Likes tea"}, turn="1")
    ask(2, owner="ben", turn="1")
    with pytest.raises(memobs.MemobsError, match=r"several owners \(ana, ben\)"):
        verdict(store, "1", "tea")
    assert [verdict(store, "1", "tea", owner).name for owner in ("ana", "ben")] == [
        "injected",
        "never_written",
    ]


def test_a_memory_known_only_from_listings(store):
    memobs.record_inventory([{"id": "m1", "text": "Likes tea"}], owner="ana", at=at(1))
    ask(2)
    memobs.record_inventory([], owner="ana", at=at(3))
    ask(4)
    before, after = (verdict(store, turn, "tea") for turn in ("t2", "t4"))
    assert (before.name, after.name) == ("not_retrieved", "deleted")
    assert "may already have been lost" in before.caveats[0]
    assert "no delete recorded" in after.summary


def test_what_limits_a_verdict_is_said(store):
    write(1, "ADD", "m1", "Likes tea")
    write(2, "DELETE", "m1")
    ask(3, {"m1": "Likes tea"})
    ask(4, status="error")
    stale, assumed = verdict(store, "t3", "tea").caveats
    assert "out of date" in stale
    assert "assumed" in assumed
    assert "had not been listed" in verdict(store, "t3", "jazz").caveats[0]


def test_a_fact_in_the_part_of_a_memory_that_was_cut_off_was_not_injected(store):
    text = "Travels often for work, mostly by train, and sleeps badly in hotels. " * 3 + "Hates peanuts."
    search = memobs.recall(lambda query, owner: [{"id": "m1", "text": text}])
    with memobs.turn(id="t", owner="ana"):
        memobs.assemble(lambda query, owner: search(query, owner)[0]["text"][:70])("dinner?", "ana")
    assert [verdict(store, "t", fact).name for fact in ("train", "peanuts")] == ["injected", "not_injected"]


def hit_without_text():
    ask(5, [{"id": "m9"}])


def memory_without_text():
    write(1, "ADD", "m1")
    ask(5)


def memory_too_long():
    write(1, "ADD", "m1", "word " * 2000 + "tea")
    ask(5)


def hits_beyond_the_limit():
    ask(5, {f"m{n}": f"Fact {n}" for n in range(201)}, injected=[])


def unreadable_search():
    ask(5, status="unknown")


def write_of_unknown_outcome():
    write(1, None, status="unknown")
    ask(5)


def found_only_later():
    ask(5)
    ask(6, {"m1": "Likes tea"})


def turn_without_an_owner():
    write(1, "ADD", "m1", "Likes tea")
    ask(5, owner=None)


@pytest.mark.parametrize(
    ("history", "doubt"),
    [
        (hit_without_text, "retrieved is not kept"),
        (memory_without_text, "memories is not kept"),
        (memory_too_long, "too long"),
        (hits_beyond_the_limit, "200 of 201"),
        (unreadable_search, "could not be read"),
        (write_of_unknown_outcome, "outcome of a write"),
        (found_only_later, "may have been there before"),
        (turn_without_an_owner, "names no owner"),
    ],
)
def test_it_is_unknown_when_the_record_could_hide_the_fact(store, history, doubt):
    history()
    found = verdict(store, "t5", "tea")
    assert found.name == "unknown"
    assert doubt in found.summary


def test_a_secret_cannot_be_said_never_to_have_been_written(store):
    key = "sk-" + "a1B2c3D4" * 6
    write(1, "ADD", "m1", f"The key is {key}")
    ask(2)
    assert [verdict(store, "t2", fact).name for fact in (key, "tea")] == ["unknown", "never_written"]


def test_dropped_events_cast_doubt_until_the_store_is_listed(store):
    hour, now = 3600, clock.now() / clock.SECOND - 7 * 3600
    with store.db.writing():
        tally = Tally(store.db)
        tally.add(NO_SYSTEM, Measure.DROPPED, round(now * clock.SECOND), "buffer_full")
        tally.save()
    hits = [{"id": "m1", "text": "Likes jazz"}]
    for turn, hours in (("before", -3), ("during", 0), ("after", 3), ("listed", 6)):
        memobs.record_recall("q", hits, owner="ana", turn=turn, at=now + hours * hour)
    memobs.record_inventory(hits, owner="ana", at=now + 5 * hour)
    names = [verdict(store, turn, "tea").name for turn in ("before", "during", "after", "listed")]
    assert names == ["never_written", "unknown", "unknown", "never_written"]
    assert verdict(store, "during", "jazz").name == "injected"
