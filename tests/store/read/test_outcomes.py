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


def test_late_feedback_has_its_turns_tags_owner_and_time(any_store):
    memobs.configure(tags={"release": "v1"})
    with memobs.turn("off", owner="ana", tags={"memory": "off"}):
        pass
    memobs.record_recall("q", [], turn="old", owner="ben", at=1_767_225_600, tags={"memory": "on"})
    memobs.configure(tags={"release": "v2"})
    for turn in ("off", "old"):
        memobs.record_outcome(False, turn=turn)
    old, off = (outcome for outcome in any_store.outcomes if outcome.success is False)
    assert (old.occurred_at // 10**6, old.owner, old.tags) == (
        1_767_225_600,
        "ben",
        {"release": "v1", "memory": "on"},
    )
    assert (off.owner, off.tags) == ("ana", {"release": "v1", "memory": "off"})


def test_feedback_joins_no_turn_of_the_same_id_that_is_someone_elses(store):
    memobs.record_recall("q", [], turn="1", owner="ben", at=1_767_225_600, tags={"memory": "on"})
    memobs.record_outcome(True, turn="1", owner="ana")
    assert not store.outcomes[0].tags


def test_a_turn_with_an_old_id_keeps_its_own_tags_and_owner(store):
    for id, owner in (("1", None), ("7", "cy")):
        with memobs.turn(id, owner="cy", tags={"memory": "on", "plan": "pro"}):
            record_recall("q", [])
        assert store.db
        with memobs.turn(id, owner=owner, tags={"memory": "off"}) as turn:
            turn.outcome(False)
    assert [(o.owner, o.tags) for o in store.outcomes] == [
        (None, {"memory": "off"}),
        ("cy", {"memory": "off"}),
    ]


def test_feedback_takes_only_what_all_turns_of_its_id_share(store):
    for owner, memory in (("ana", "on"), ("ben", "off")):
        record_recall(
            "q", [], turn="1", owner=owner, at=1_767_225_600, tags={"memory": memory, "plan": "pro"}
        )
    record_recall("q", [], turn="2", owner="cy", tags={"memory": "on"})
    assert store.db
    for id in "122":
        record_outcome(True, turn=id)
    cys = ("cy", {"memory": "on"})
    assert [(o.owner, o.tags) for o in store.outcomes] == [(None, {"plan": "pro"}), cys, cys]
