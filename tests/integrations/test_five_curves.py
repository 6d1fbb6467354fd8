"""From end to end: real Mem0 lives through a conversation, and a real Prometheus has its curves."""

import json
from collections import Counter
from statistics import mean

import pytest

import memobs
from tests.support import cli, shared_data
from tests.support.mem0 import extracted, mem0_config, new_mem0
from tests.support.servers import eventually, memobs_serve, prometheus

SESSIONS = [1, 2, 3, 1]  # The first is told twice, which makes duplicates.
K = 3


def words(text):
    return len(text.split())


@pytest.fixture
def locomo():
    """The turns, each with the facts that LoCoMo's authors drew from it, and the questions on those facts."""
    sample = json.loads(shared_data("locomo/locomo10.json").read_text())[0]
    facts = {}
    for session in set(SESSIONS):
        for speaker, observed in sample["observation"][f"session_{session}_observation"].items():
            for fact, turn in observed:
                facts.setdefault((speaker, turn), []).append(fact)
    turns = [
        (turn["speaker"], turn["text"], facts.get((turn["speaker"], turn["dia_id"]), []))
        for session in SESSIONS
        for turn in sample["conversation"][f"session_{session}"]
    ]
    cases = [
        {"id": str(number), "query": question["question"], "owner": speaker, "expected_text": known}
        for number, question in enumerate(sample["qa"])
        for (speaker, turn), known in facts.items()
        if question["evidence"] == [turn] and question["category"] != 5
    ]
    return turns, cases


def test_prometheus_has_the_five_curves_of_real_mem0(locomo, llm, store, tmp_path):
    turns, cases = locomo
    memobs.configure(tokens=words)
    native = new_mem0(llm, tmp_path)
    unseen = [{"role": "user", "content": f"Stored before memobs, number {number}"} for number in range(25)]
    native.add(unseen, user_id="earlier", infer=False)
    memory = memobs.instrument(native, system="mem0")

    # What is expected is worked out from Mem0's own results, with no help from memobs.
    ops, tokens, injected = Counter(), [], set()

    @memobs.assemble
    def build_prompt(query, user_id):
        kept = memory.search(query, filters={"user_id": user_id}, top_k=5, threshold=0.3)["results"][:1]
        tokens.append(sum(words(hit["memory"]) for hit in kept))
        injected.update(hit["id"] for hit in kept)
        return "Known:\n" + "\n".join(hit["memory"] for hit in kept)

    for speaker, text, facts in turns:
        llm.say(extracted(*facts))
        with memobs.turn(owner=speaker):
            build_prompt(text, speaker)
            added = memory.add(text, user_id=speaker)["results"]
        ops.update(ADD=len(added), NOOP=len(facts) - len(added) if facts else 1)
    llm.say("I am not JSON.")
    assert memory.add("A failure is in no curve.", user_id="Caroline") == {"results": []}

    def entries():
        found = (
            native.get_all(filters={"user_id": user}, top_k=1000)
            for user in ("Caroline", "Melanie", "earlier")
        )
        return [entry for result in found for entry in result["results"]]

    memory.update(entries()[0]["id"], "Caroline has changed her mind.")
    memory.delete(entries()[1]["id"])
    ops.update(UPDATE=1, DELETE=1)
    live = {entry["id"] for entry in entries()}
    precisions = []
    for case in cases:
        found = native.search(case["query"], filters={"user_id": case["owner"]}, top_k=K)["results"]
        precisions.append(mean([hit["memory"] in case["expected_text"] for hit in found] or [0]))
    hit_rate = mean(precision > 0 for precision in precisions)
    assert 0 < hit_rate < 1
    assert 0 < len(injected & live) < len(live)
    assert {"duplicate", "empty", "unparsable"} <= {decision.cause for decision in store.decisions}

    native.vector_store.client.close()  # Embedded Qdrant admits one process at a time.
    (tmp_path / "locomo.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    (tmp_path / "app.py").write_text(
        "import atexit, memobs, mem0\n"
        f"memory = memobs.instrument(mem0.Memory.from_config({mem0_config(llm, tmp_path)!r}), 'mem0')\n"
        "atexit.register(memory.vector_store.client.close)\n"
    )
    db = ["--db", store.location]
    cli("golden", "run", "locomo.jsonl", "--target", "app:memory", "--k", K, "--system", "mem0", *db)

    with memobs_serve(*db) as address, prometheus(tmp_path / "prometheus", [address]) as server:

        def value(expression):
            [(labels, found)] = eventually(lambda: server.query(expression))
            assert labels["system"] == "mem0"
            return pytest.approx(found)

        assert value('memobs_entries{scope="user", kind="fact"}') == len(live)
        assert value("memobs_recall_tokens_sum / memobs_recall_tokens_count") == mean(tokens)
        assert value('memobs_golden_hit_ratio{set="locomo"}') == hit_rate
        assert value('memobs_golden_precision_ratio{set="locomo"}') == mean(precisions)
        assert {labels["op"]: count for labels, count in server.query("memobs_decisions_total")} == ops
        assert value("memobs_never_recalled_ratio") == len(live - injected) / len(live)
