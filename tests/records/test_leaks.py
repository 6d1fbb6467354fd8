"""A hit is a leak when its owner is none of those that the search asked for, unless it is shared."""

import pytest

import memobs
from memobs.core.events import Hit
from memobs.integrations.mem0.entries import asked_for
from tests.support.agent import ingesting
from tests.support.llm import ScriptedLLM
from tests.support.mem0 import new_mem0


@pytest.mark.parametrize("through", ["sqlite", "postgresql"])
def test_by_scope_and_by_who_was_asked_for(through, request):
    cases = [
        *(
            (scope, "ana", (), 1)
            for scope in (None, "user", "group", "wing", "agent", "run", "Session", "user:bob")
        ),
        *((scope, "ana", (), 0) for scope in ("project", "team", "entity")),
        ("agent", "ana", ["bob"], 0),
        ("group", None, ["ana", "bob"], 0),
        ("group", None, ["ana", "eve"], 1),
        ("user", None, (), 0),
    ]
    store = request.getfixturevalue("store")
    if through == "postgresql":
        store.location = request.getfixturevalue("postgres").new_database()
    with ingesting(store.location) as url:
        memobs.configure(endpoint=url)
        for scope, owner, others, _ in cases:
            memobs.record_recall(
                "q", [{"id": "m", "owner": "bob", "scope": scope}], owner=owner, asked_for=others
            )
        assert [trace.cross_owner for trace in store.traces] == [leaks for *_, leaks in cases]
        memobs.shutdown()


def test_mem0s_agents_and_runs(store, tmp_path):
    with ScriptedLLM() as llm:
        native = new_mem0(llm, tmp_path)
        for whose in ({"agent_id": "chef"}, {"agent_id": "doctor"}, {"agent_id": "chef", "user_id": "ana"}):
            native.add("Likes tea", infer=False, **whose)
        native.add("Likes tea", infer=False, run_id="r1")
        memory = memobs.instrument(native)
        for broken in (False, True):
            if broken:
                native.vector_store._create_filter = lambda filters: None
            for filters in ({"agent_id": "chef"}, {"run_id": "r1"}):
                memory.search("Likes tea", filters=filters)
    assert [(t.retrieved, t.cross_owner) for t in store.traces] == [(2, 0), (1, 0), (4, 2), (4, 3)]


@pytest.mark.parametrize(
    ("filters", "asker", "allowed"),
    [
        ({"OR": [{"user_id": "ana"}, {"user_id": "bob"}]}, "ana", True),
        ({"user_id": {"in": ["ana", "bob"]}}, None, True),
        ({"user_id": "*"}, "ana", True),
        ({"NOT": [{"user_id": "eve"}]}, None, True),
        ({"agent_id": "chef"}, None, True),
        ({"agent_id": "chef"}, "ana", False),
        ({"AND": [{"user_id": "ana"}, {"agent_id": "chef"}]}, "ana", False),
    ],
)
def test_which_filters_ask_for_another_user(filters, asker, allowed):
    rows, hits = [{"user_id": "bob", "agent_id": "chef"}], [Hit("m", "Likes tea", "bob", "user")]
    assert ("bob" in asked_for(filters, asker, rows, hits)) == allowed
