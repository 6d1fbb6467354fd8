"""A public history, replayed through the decorators, gives the numbers that the history itself implies."""

import json
from collections import Counter

import pytest

import memobs
from memobs.health import curves
from tests.support import memora, shared_data

MIXES = {
    "weekly": {"ADD": 76, "UPDATE": 13, "DELETE": 21, "NOOP": 53},
    "monthly": {"ADD": 230, "UPDATE": 68, "DELETE": 84, "NOOP": 246},
}


def surviving_entries(period):
    """From the data set's own list of facts, which the replay never reads."""
    lines = shared_data(f"memora/{period}_software_engineer/derived_facts.jsonl").read_text().splitlines()
    live = [fact for fact in map(json.loads, lines) if fact["retired_session"] is None]
    documents = {fact["key"][0] for fact in live if fact["kind"] == "content"}
    return len(documents) + sum(fact["kind"] != "content" for fact in live)


@pytest.mark.parametrize("period", MIXES)
def test_the_curves_equal_the_history(store, period):
    memobs.configure(tokens=lambda text: len(text.split()))
    memory = memora.Memory()
    search, apply = memobs.recall(memory.search), memobs.decision(memory.apply)
    build_prompt = memobs.assemble(
        lambda query, user_id: "\n".join(h["text"] for h in search(query, user_id)[:2])
    )

    tokens, injected = [], Counter()
    for session in memora.sessions(period):
        query = memora.first_message(session)
        expected = memory.search(query, "engineer")[:2]
        tokens.append(sum(len(hit["text"].split()) for hit in expected))
        injected.update(hit["id"] for hit in expected)
        with memobs.turn(conversation=session["session_id"]):
            build_prompt(query, "engineer")
            apply(session, "engineer")

    totals = store.totals()
    assert curves.mix(totals) == MIXES[period]
    assert curves.entries(totals) == surviving_entries(period)
    assert store.live == {("engineer", key): injected[key] for key in memory.entries}
    assert [trace.tokens for trace in store.traces] == tokens
    assert curves.mean_tokens(totals) == pytest.approx(sum(tokens) / len(tokens))
    unused = sum(not injected[key] for key in memory.entries) / len(memory.entries)
    assert 0 < unused < 1
    assert store.metric("memobs_never_recalled_ratio") == pytest.approx(unused)
