"""``--expect`` goes by whole words in any order, and is not sure of what it merely failed to find."""

import pytest

from memobs.text.terms import states
from tests.support.explaining import ask, run, verdict, write


@pytest.mark.parametrize(
    ("fact", "text", "stated"),
    [
        ("My home city is Lisbon", "The user's home city is Lisbon.", True),
        ("I live in Lisbon", "Lives in Lisbon, and does not drive", True),
        ("peanut", "Is allergic to peanuts", True),
        ("Go", "Writes Go at work", True),
        ("C++", "Knows C++ well", True),
        ("台北", "住在台北市", True),
        ("我住在台北", "用户住在台北。", True),
        ("doesn't eat meat", "Does not eat meat", True),
        ("I have a cat", "User has a cat", True),
        ("likes dogs", "Likes cats and dogs", True),
        ("My birthday is May 3", "User's birthday is June 3", False),
        ("I live in the US", "Lives in Spain", False),
        ("I like dogs", "Likes cats and hates dogs", False),
        ("I live in Lisbon", "Used to live in Lisbon", False),
        ("Go", "Lives in Chicago", False),
        ("Go", "Is going to Rome", False),
        ("eats meat", "Never eats meat", False),
        ("does not eat meat", "Eats meat", False),
        ("likes Lisbon", "Likes tea. Hates Lisbon.", False),
    ],
)
def test_words(fact, text, stated):
    assert states(text, fact) == stated


def test_a_fact_in_other_words_is_found_among_the_hits_and_in_the_store(any_store):
    write(0, "ADD", "m1", "The user's home city is Lisbon.")
    ask(1, {"m1": "The user's home city is Lisbon."})
    ask(2)
    found = [verdict(any_store, turn, "My home cities: Lisbon") for turn in ("t1", "t2")]
    assert [(one.name, one.confident) for one in found] == [("injected", True), ("not_retrieved", True)]


def test_a_failed_match_gives_the_nearest_entries_and_no_sure_verdict(store):
    write(0, "ADD", "m1", "Home city is Lisbon")
    write(1, "ADD", "m2", "Visited Chicago")
    ask(2, {"m2": "Visited Chicago"})
    near = verdict(store, "t2", "I live in Lisbon")
    assert (near.name, near.nearest) == ("unknown", [("m1", "Home city is Lisbon")])
    assert "Near: m1" in run(store, "why", "turn", "t2", "--expect", "I live in Lisbon")
    far = verdict(store, "t2", "Go")
    assert (far.name, far.confident) == ("never_written", False)
    assert "may still say it another way" in far.caveats[-1]


def test_it_says_when_an_outdated_memory_was_injected_beside_the_right_one(store):
    hits = {"m1": "Lives in Lisbon", "m2": "Lives in Porto", "m3": "Likes Lisbon", "m4": "Moved to Porto"}
    for minute, (id, text) in enumerate(hits.items()):
        write(minute, "ADD", id, text)
    ask(9, hits)
    said = [caveat for caveat in verdict(store, "t9", "lives in Porto").caveats if "beside" in caveat]
    assert said == ["An older memory that seems outdated was injected beside it: m1, “Lives in Lisbon”."]


def test_a_fact_about_someone_else_or_its_opposite_is_no_match(store):
    hits = {"m1": "User's sister works at Acme", "m2": "User lives in Lisbon"}
    for minute, (id, text) in enumerate((hits | {"m3": "User lives in Berlin"}).items()):
        write(minute, "ADD", id, text)
    ask(9, hits)
    assert verdict(store, "t9", "I work at Acme").name == "unknown"
    missed = verdict(store, "t9", "I live in Berlin")
    assert (missed.name, missed.caveats) == (
        "not_retrieved",
        ["The memory m2 was injected, and seems to contradict it."],
    )
