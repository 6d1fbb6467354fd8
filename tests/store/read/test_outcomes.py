"""An outcome that names no system goes to its turn's."""

import memobs
from memobs import record_decision, record_outcome, record_recall
from memobs.health import curves
from tests.support.archive import command


def systems(store):
    return [outcome.system for outcome in store.outcomes], curves.systems(store.db)


def test_feedback_finds_its_turn_in_the_same_batch_or_long_after(any_store):
    record_recall("q", ["Likes tea"], system="a", turn="t1")
    with memobs.turn("t2") as turn:
        record_decision("ADD", "m1", "Has a cat", system="b")
        turn.outcome(True)
    assert any_store.db
    for id in ("t1", "t2"):
        record_outcome(False, turn=id)
    assert systems(any_store) == (["b", "a", "b"], ["a", "b"])


def test_with_one_system_it_needs_no_turn(store):
    record_recall("q", [], system="a")
    record_outcome(True)
    assert systems(store) == (["a"], ["a"])


def test_with_several_and_no_turn_it_is_kept_and_invents_no_system(store):
    for system in "ab":
        record_recall("q", [], system=system)
    record_outcome(True, turn="never seen")
    assert systems(store) == (["default"], ["a", "b"])
    assert "1 are in no curve" in command("doctor")
