"""Listing and searching turns and memories."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import memobs
from memobs.store import open_database
from memobs.store.admin.erasure import erase
from memobs.store.engines.text_match import TextMatch
from memobs.store.read import turns
from tests.support.explaining import ask, at, run, run_json, write


def test_turns_by_owner_time_text_and_outcome(any_store):
    ask(1, query="Where is the CAFÉ?")
    memobs.record_outcome(False, "No idea", owner="ana", turn="t1", at=at(1))
    ask(2, owner="ben")
    memobs.record_outcome(False, owner="ben", turn="t2", at=at(2))
    memobs.record_outcome(True, "Green tea", turn="t2", at=at(2) + 1)
    write(3, "ADD", "m1", "Likes green tea", turn="t3")
    ask(4, turn=None, event_id="lone", system="other")

    def turns(*filters):
        return [turn["turn"] for turn in run_json(any_store, "turns", *filters)["turns"]]

    assert turns() == ["lone", "t3", "t2", "t1"]
    assert turns("--limit", "2") == ["lone", "t3"]
    assert turns("--owner", "ben") == ["t2"]
    assert turns("--system", "other") == ["lone"]
    assert turns("--since", "2026-01-01T00:02", "--until", "2026-01-01T00:04") == ["t3", "t2"]
    assert turns("--since", "1h") == []
    assert turns("--text", "café") == ["t1"]
    assert turns("--text", "GREEN tea") == ["t3", "t2"]
    assert turns("--text", "%") == turns("--text", "' OR 1=1 --") == []
    assert [turns("--outcome", name) for name in ("failure", "success", "unknown")] == [
        ["t1"],
        ["t2"],
        ["lone", "t3"],
    ]
    assert turns("--text", "tea", "--outcome", "success", "--owner", "ana") == []
    assert turns("--text", "like", "--outcome", "success", "--owner", "ben") == ["t2"]
    assert run_json(any_store, "why", "turn", "lone")["query"] == "What do I like?"


def test_no_turn_is_lost_or_repeated_between_pages_of_one_instant(any_store):
    for n in range(1_100):
        ask(1, turn=f"t{n // 2}")
    found = [turn.id for turn in turns.search(any_store.db, turns.TurnFilter())]
    assert sorted(found) == sorted(f"t{n}" for n in range(550))


def test_memories_by_text_use_and_duplication(any_store):
    for minute, text in enumerate(
        ["Likes tea", "likes tea!", "Likes tea", "Plays the oboe", "Gone", "Owns a cat"]
    ):
        write(minute, "ADD", f"m{minute}", text)
    write(6, "ADD", "m6", "Plays the oboe", owner="ben")
    write(7, "DELETE", "m4")
    ask(8, {"m3": "Plays the oboe", "m0": "Likes tea"})
    ask(9, {"m3": "Plays the oboe", "m5": "Owns a cat"}, injected=["m3"])

    def memories(*filters):
        return [memory["memory"] for memory in run_json(any_store, "memories", *filters)["memories"]]

    assert memories() == ["m6", "m5", "m3", "m2", "m1", "m0"]
    assert memories("most-used") == ["m3", "m0"]
    assert memories("never-used", "--owner", "ana") == ["m1", "m2", "m5"]
    assert memories("removed") == ["m4"]
    assert memories("--text", "OBOE") == ["m6", "m3"]
    assert [
        (m["memory"], m["copies"]) for m in run_json(any_store, "memories", "duplicated")["memories"]
    ] == [("m2", 2)]
    assert run(any_store, "memories", "--text", "nothing") == "No memory matches.\n"
    erase(any_store.db, "ana")
    assert memories() == ["m6"]


def test_a_search_goes_on_past_rows_that_only_might_match(store):
    write(0, "ADD", "wanted", "住在台北")
    for n in range(1, 300):
        write(n, "ADD", f"m{n}", f"喜欢咖啡 {n}")
    assert [m["memory"] for m in run_json(store, "memories", "--text", "台北")["memories"]] == ["wanted"]


def test_the_narrowing_in_sql_never_loses_a_match(tmp_path):
    letters = st.text("aAbBsSßẞİıſKｋÉé台 \n%_\\'.1", max_size=8)
    with open_database(str(tmp_path / "memobs.db"), create=True) as db:

        @given(letters, letters.filter(str.strip), letters, st.sampled_from([str, str.upper, str.casefold]))
        def check(before, part, after, retyped):
            needle, text = TextMatch(retyped(part)), before + part + after
            narrowed = needle.may_be_in(db.dialect, "t")
            kept = db.query(
                f"SELECT 1 FROM (SELECT ? AS t) WHERE {narrowed.text}", [text, *narrowed.parameters]
            )
            assert kept or not needle.found_in(text)

        check()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["turns", "--since", "last week"], "'last week' is not a duration or a time; write it like 12h"),
        (["turns", "--text", " "], "is empty"),
        (["memories", "--text", "x" * 8_001], "limit of 8,000 characters"),
        (["memories", "--system", "nope"], "has no system 'nope'"),
    ],
)
def test_a_bad_filter_gets_one_message(store, arguments, message):
    with pytest.raises(memobs.MemobsError, match=message):
        run(store, *arguments)
