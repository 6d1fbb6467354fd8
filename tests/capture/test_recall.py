import asyncio
import uuid
from collections import namedtuple
from dataclasses import dataclass
from types import SimpleNamespace

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

import memobs
from memobs.capture import shapes

HITS = [{"id": "a", "text": "likes tea", "score": 0.9}, {"id": "b", "text": "has a cat", "score": 0.5}]


@dataclass
class Note:
    id: str
    content: str
    score: float


class Model(pydantic.BaseModel):
    id: str
    memory: str
    score: float


Row = namedtuple("Row", "id text score")


def test_a_trace_holds_the_whole_call(store):
    @memobs.recall
    def search(query, user_id, k=5):
        return HITS

    with memobs.turn(id="t-1", conversation="c-1"):
        assert search("drinks?", "ann") is HITS
    (trace,) = store.traces
    assert (trace.query, trace.owner, trace.turn, trace.conversation) == ("drinks?", "ann", "t-1", "c-1")
    assert (trace.system, trace.status, trace.assumed, trace.counter) == ("default", "ok", True, "estimate")
    assert [hit[:7] for hit in trace.hits] == [
        (1, "a", "ann", "likes tea", 0.9, 2, True),
        (2, "b", "ann", "has a cat", 0.5, 3, True),
    ]
    assert trace.tokens == 5
    assert trace.latency > 0


@pytest.mark.parametrize(
    "result",
    [
        [{"id": "a", "text": "likes tea", "score": 0.9}],
        {"results": [{"id": "a", "memory": "likes tea", "score": 0.9, "metadata": {"x": [1]}}]},
        {"id": "a", "text": "likes tea", "score": 0.9},
        [Note("a", "likes tea", 0.9)],
        (Model(id="a", memory="likes tea", score=0.9),),
        [Row("a", "likes tea", 0.9)],
        [(SimpleNamespace(page_content="likes tea", metadata={"id": "a"}), 0.9)],
        SimpleNamespace(results=[Note("a", "likes tea", 0.9)]),
    ],
)
def test_the_usual_shapes_are_read_unaided(store, result):
    memobs.recall(lambda query: result)("q")
    assert [(hit.id, hit.text, hit.score) for hit in store.traces[0].hits] == [("a", "likes tea", 0.9)]


def test_ids_of_other_types_become_strings(store):
    id = uuid.uuid4()
    for value in (0, 7, id):
        memobs.recall(lambda query, user_id, value=value: [{"id": value, "text": f"{value}!"}])("q", 42)
    assert set(store.live) == {("42", "0"), ("42", "7"), ("42", str(id))}


@given(
    st.lists(
        st.fixed_dictionaries(
            {"id": st.text(max_size=2) | st.integers(), "memory": st.none() | st.text(max_size=3)},
            optional={
                "score": st.none() | st.floats(allow_nan=False) | st.integers(),
                "user_id": st.text(max_size=2),
            },
        )
    )
)
def test_the_packed_snapshot_equals_the_plain_one(result):
    assert tuple(shapes.snapshot_hits(result)) == shapes.read_hits(result)


def test_options_name_an_argument_or_take_a_function(store):
    @memobs.recall(
        query="needle",
        owner=lambda needle, session: session["user"],
        result=lambda found: [{"id": key, "text": text} for key, text in found.items()],
        system="notes",
        kind="fact",
    )
    def look(needle, session):
        return {"a": "likes tea"}

    look("tea", session={"user": "ann"})
    (entry,) = store.entries
    assert (store.traces[0].query, entry.system, entry.owner, entry.kind) == ("tea", "notes", "ann", "fact")


def test_an_option_that_names_no_argument_is_refused_at_once():
    with pytest.raises(TypeError, match=r"has no argument 'qeury'; it has query"):
        memobs.recall(query="qeury")(lambda query: [])


def test_an_unreadable_result_is_unknown_with_one_warning(store, caplog):
    search = memobs.recall(lambda query: [object()])
    search("a"), search("b")
    assert [(trace.status, trace.tokens) for trace in store.traces] == [("unknown", None)] * 2
    assert len(caplog.records) == 1
    assert "a value of type object" in caplog.text


def test_methods_of_every_kind(store):
    class Memory:
        @memobs.recall
        def plain(self, query, user_id="nobody"):
            return HITS

        @memobs.recall
        @classmethod
        def of_class(cls, query, *, user_id):
            return HITS

        @memobs.recall
        async def later(self, query, **options):
            return HITS

    Memory().plain("1"), Memory.of_class("2", user_id="ann"), asyncio.run(Memory().later("3", user_id="bob"))
    assert [(trace.query, trace.owner) for trace in store.traces] == [
        ("1", "nobody"),
        ("2", "ann"),
        ("3", "bob"),
    ]


def test_nested_recalls_count_once_and_keep_the_inner_ids(store):
    inner = memobs.recall(system="vectors")(lambda query, user_id: HITS)
    memobs.recall(lambda query: [hit["text"] for hit in inner(query, "ann")[1:]])("q")
    (trace,) = store.traces
    assert (trace.system, trace.owner, [hit.id for hit in trace.hits]) == ("vectors", "ann", ["b"])


def test_concurrent_tasks_keep_their_own_turns(store):
    @memobs.recall
    async def search(query):
        await asyncio.sleep(0)
        return HITS

    async def one(n):
        async with memobs.turn(id=n, owner=f"user-{n}") as turn:
            await search(str(n))
            turn.outcome(success=n % 2 == 0, answer=f"answer {n}")

    async def many():
        await asyncio.gather(*map(one, range(20)))

    asyncio.run(many())
    assert {(t.query, t.turn, t.owner) for t in store.traces} == {
        (str(n), str(n), f"user-{n}") for n in range(20)
    }
    assert store.metric("memobs_outcomes_total", outcome="success") == 10
    assert {(o.turn, o.answer) for o in store.outcomes} == {(str(n), f"answer {n}") for n in range(20)}


def test_a_bad_argument_to_a_record_function_is_counted_and_never_raised(store, caplog):
    memobs.record_recall("q", HITS, at="yesterday")
    assert store.metric("memobs_events_dropped_total", reason="invalid") == 1
    assert "'yesterday' is not a time" in caplog.text
