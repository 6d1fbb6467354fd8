"""``memobs why`` and ``memobs audit``, as a person reads them."""

import random
import re

import pytest

import memobs
from memobs.core import clock
from memobs.explain.audit import OpQuality, Quality
from memobs.store.admin.erasure import erase
from memobs.store.admin.retention import prune
from memobs.store.state.audit import MarkCounts
from tests.support import cli
from tests.support.explaining import CONTROLS, MARKUP, ask, at, run, run_json, write


def test_a_turn_shows_its_candidates_writes_and_outcome_and_the_same_once_archived(store):
    hits = [
        {"id": "m1", "text": "Likes oolong", "score": 0.91},
        {"id": "m2", "text": "Hates milk", "score": 0.4},
    ]
    ask(1, hits, injected=["m1"])
    write(2, "NOOP", text="Thanks!", cause="empty", reason="No fact.", turn="t1")
    memobs.record_outcome(False, "Oolong with milk?", owner="ana", turn="t1", at=at(3))
    shown = run(store, "why", "turn", "t1", "--expect", "milk")
    for line in (
        r"Search +What do I like\?",
        r"2 retrieved, 1 injected, 1 cut before the prompt",
        r"1 +0\.91 +\d+ +injected, used\? +m1 +Likes oolong",
        r"2 +0\.4 +\d+ +cut +m2 +Hates milk",
        r"Use is an estimate",
        r"NOOP \(empty\).*write w2",
        r"reason +No fact\.",
        r"Outcome +failure\s+Oolong with milk\?",
        r"Verdict +not_injected\s+It was retrieved at rank 2 of 2",
    ):
        assert re.search(line, shown), shown
    prune(store.db, clock.now())
    assert store.traces == []
    assert run(store, "why", "turn", "t1", "--expect", "milk") == shown
    assert run_json(store, "why", "write", "w2")["reason"] == "No fact."


def test_a_memorys_life(any_store):
    memobs.record_inventory([{"id": "m1", "text": "Lives in Oslo"}], owner="ana", at=at(0))
    ask(1, {"m1": "Lives in Oslo"})
    write(2, "UPDATE", "m1", "Lives in Taipei", reason="She moved.", turn="t1")
    ask(3, {"m1": "Lives in Taipei"}, injected=[])
    ask(4, [{"id": "m1", "text": "Lives in Taipei", "owner": "ana"}], owner="ben")
    for minute in range(5, 17):
        write(minute, "NOOP", "m1", "Lives in Taipei", cause="duplicate")
    write(17, "ADD", "m2", "Lives in Taipei with Ben", replaces=["m1"])

    life = run_json(any_store, "why", "memory", "m1")
    steps = [
        (step["event"], step["text"], step["write"] and step["write"]["write"]) for step in life["history"]
    ]
    assert steps[:2] == [("found", "Lives in Oslo", None), ("updated", "Lives in Taipei", "w2")]
    assert steps[2:] == [
        *(("kept", None, f"w{minute}") for minute in range(7, 17)),
        ("replaced", None, "w17"),
    ]
    assert [(seen["turn"], seen["owner"]) for seen in life["injections"]] == [("t4", "ben"), ("t1", "ana")]
    assert (life["live"], life["replaced_by"], life["recall_count"]) == (False, "m2", 2)
    shown = run(any_store, "why", "memory", "m1")
    assert all(
        part in shown for part in ("She moved.", "turn t1", "Earlier NOOPs not shown: 2.", "2 prompts")
    )


def test_the_latest_injections_are_found_behind_many_searches_that_cut_the_memory(store):
    hits = {"m1": "Likes tea", "m2": "Likes jazz"}
    for minute in range(200):
        ask(minute, hits, injected=["m1"] if minute < 30 or minute == 199 else ["m2"])
    turns = [seen["turn"] for seen in run_json(store, "why", "memory", "m1")["injections"]]
    assert turns == ["t199", *(f"t{minute}" for minute in range(29, 10, -1))]


def test_an_id_that_several_owners_use_needs_an_owner(store):
    write(1, "ADD", "1", "Likes tea")
    write(2, "ADD", "1", "Likes jazz", owner="ben")
    with pytest.raises(memobs.MemobsError, match=r"ana in default, ben in default.*--owner"):
        run(store, "why", "memory", "1")
    assert run_json(store, "why", "memory", "1", "--owner", "ben")["text"] == "Likes jazz"


@pytest.mark.parametrize("kind", ["turn", "memory", "write"])
def test_an_unknown_id_is_one_line_and_status_2(store, kind):
    assert store.db
    done = cli("why", kind, "nope", "--db", store.location, expect=2)
    assert re.fullmatch(rf"memobs: there is no {kind} 'nope'; .*\n", done.stderr)


def test_markup_stays_text_and_control_characters_never_reach_the_terminal(store):
    text, name = MARKUP + CONTROLS, f"[red]x{CONTROLS}" + "y" * 300
    write(1, "ADD", name, text, owner=name, reason=text, turn=name, kind=name, event_id=name)
    ask(2, {name: text}, owner=name, query=text, turn=name, conversation=name)
    memobs.record_outcome(False, text, owner=name, turn=name, at=at(3))
    for command in (
        ["why", "turn", name, "--expect", CONTROLS, "--owner", name],
        ["why", "memory", name],
        ["why", "write", name],
        ["turns", "--owner", name],
        ["memories", "--owner", name],
        ["audit", "sample"],
    ):
        shown = run(store, *command)
        assert "[bold]" in shown
        assert "\\x1b" in shown
        assert (shown + run(store, *command, "--json")).replace("\n", "").isprintable()


def record_a_mix():
    for minute, op in enumerate(["NOOP"] * 90 + ["ADD"] * 6 + ["UPDATE"] * 2 + ["DELETE"] * 2):
        write(minute, op, f"m{minute}", f"Fact {minute}")
    write(100, "DELETE", "m90", before="Fact 90", cause="evicted")
    write(101, "ADD", "m101", "Fact 101", status="error")


def test_an_audit_draws_across_ops_keeps_each_mark_and_weights_the_total(any_store):
    record_a_mix()
    shown = run(any_store, "audit", "--size", "8", input="r\nwhat?\nRIGHT\nr\nw\ns\n")
    assert re.findall(r"^(ADD|UPDATE|DELETE|NOOP)  2026", shown, re.MULTILINE) == [
        *("ADD", "UPDATE", "DELETE", "NOOP", "ADD", "UPDATE")
    ]
    assert "Write quality of default: 10% (" in shown
    (report,) = run_json(any_store, "audit", "report")["systems"]
    assert (report["quality"], report["marked"]) == (pytest.approx(0.1), 4)
    assert report["low"] < 0.1 < report["high"]
    assert report["by_op"]["DELETE"]["decisions"] == 2

    left = {drawn["write"] for drawn in run_json(any_store, "audit", "sample", "--size", "500")["writes"]}
    assert len(left) == 96
    assert not left & {"w100", "w101"}


def test_a_mark_can_be_changed_outlives_pruning_and_goes_with_its_owner(store):
    record_a_mix()

    def adds():
        marks = run_json(store, "audit")["systems"][0]["by_op"]["ADD"]
        return marks["right"], marks["marked"]

    run(store, "audit", "mark", "w91", "wrong")
    assert adds() == (0, 1)
    assert "It leaves out UPDATE, DELETE, NOOP" in run(store, "audit", "report")
    prune(store.db, clock.now())
    run(store, "audit", "mark", "w91", "right")
    assert adds() == (1, 1)
    with pytest.raises(memobs.MemobsError, match="no judgement of a fact"):
        run(store, "audit", "mark", "w101", "wrong")
    erase(store.db, "ana")
    assert adds() == (0, 0)


@pytest.mark.parametrize("truth", [(0.9, 0.6, 0.5, 0.8), (0.99, 0.9, 0.2, 0.97), (0.5, 0.5, 0.5, 0.5)])
def test_the_interval_of_write_quality_covers_the_truth(truth):
    chance, decisions = random.Random(1), (300, 80, 20, 600)
    true_quality = sum(map(float.__mul__, truth, map(float, decisions))) / sum(decisions)
    covered = 0
    for _ in range(1_000):
        marks = [MarkCounts(sum(chance.random() < share for _ in range(10)), 10) for share in truth]
        estimate = Quality("default", list(map(OpQuality, "AUDN", decisions, marks))).estimate
        covered += estimate.low <= true_quality <= estimate.high
    assert 930 <= covered < 1_000
