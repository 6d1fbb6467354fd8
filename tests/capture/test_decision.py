import enum

import pytest

import memobs


class Op(enum.Enum):
    UPDATE = 1


def summary(store):
    return [(decision.op, decision.status, decision.cause) for decision in store.decisions]


def test_a_decision_holds_every_field(store):
    @memobs.decision
    def remember(text, user_id):
        return {
            "op": "update",
            "id": "a",
            "text": text,
            "before": "in Taipei",
            "reason": "moved",
            "kind": "fact",
        }

    remember("in Tokyo", "ann")
    (d,) = store.decisions
    assert (d.op, d.status, d.evidence, d.owner, d.memory_id) == ("UPDATE", "ok", "returned", "ann", "a")
    assert (d.text_before, d.text_after, d.reason, d.kind) == ("in Taipei", "in Tokyo", "moved", "fact")


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (
            {"results": [{"event": "ADD", "id": 1}, {"event": "NONE"}]},
            [("ADD", "ok", None), ("NOOP", "ok", None)],
        ),
        ([], [("NOOP", "ok", "empty")]),
        ("noop", [("NOOP", "ok", None)]),
        ({"op": Op.UPDATE, "id": "a"}, [("UPDATE", "ok", None)]),
        ({"op": "NOOP", "cause": "tired"}, [("NOOP", "ok", "other")]),
        ({"op": "MERGE"}, [(None, "unknown", None)]),
        ({"status": "error"}, [(None, "error", None)]),
        (None, [(None, "unknown", None)]),
        (True, [(None, "unknown", None)]),
    ],
)
def test_results_are_read_and_never_guessed_at(store, result, expected):
    memobs.decision(lambda text: result)("hello")
    assert summary(store) == expected


def test_a_failure_is_never_a_noop(store):
    with pytest.raises(ZeroDivisionError):
        memobs.decision(lambda text: 1 / 0)("I like tea")
    assert summary(store) == [(None, "error", None)]
    assert store.decisions[0].text_after == "I like tea"
    assert store.metric("memobs_decisions_total", op="NOOP") == 0


def test_a_search_inside_a_write_is_no_recall(store):
    search = memobs.recall(lambda query: [{"id": "a", "text": "likes tea"}])

    @memobs.decision
    def remember(text):
        memobs.record_recall(text, search(text))
        return {"op": "NOOP", "cause": "duplicate"}

    with memobs.turn():
        remember("likes tea")
    assert (store.traces, store.live, len(store.decisions)) == ([], {}, 1)


def test_a_decision_recorded_inside_is_not_counted_again(store, caplog):
    @memobs.decision(system="notes")
    def remember(text, user_id, result):
        memobs.record_decision("ADD", text, text)
        return result

    remember("a", "ann", None), remember("b", "ann", [{"op": "ADD", "id": "b"}, {"op": "DELETE", "id": "a"}])
    assert [(d.op, d.system, d.owner) for d in store.decisions] == [
        (op, "notes", "ann") for op in ("ADD", "ADD", "DELETE")
    ]
    assert not caplog.records
