import json

import pytest

from examples.task_agent import AppendOnly
from memobs.tasks.readers import narrowed, read_suite
from memobs.tasks.readers.memora import RETRACTION
from memobs.tasks.retrieval import fama_proxy, run_retrieval
from memobs.tasks.sandbox import MemoryUnderTest
from tests.support import cli, minilm, module, shared_data


class Retracting(AppendOnly):
    def write(self, text, owner):
        _, retracts, fact = text.partition(RETRACTION)
        if not retracts:
            return super().write(text, owner)
        self.entries[owner] = {
            id: kept for id, kept in self.entries[owner].items() if not kept.endswith(fact)
        }
        return None


def test_on_memora_an_append_only_memory_retrieves_a_clearly_lower_fama():
    suite = read_suite(str(shared_data("memora")))
    kept, retracted = (
        run_retrieval(suite, MemoryUnderTest(memory(), 20)) for memory in (AppendOnly, Retracting)
    )
    assert [any(result.forbidden for result in run.results) for run in (kept, retracted)] == [True, False]
    assert fama_proxy(kept.results).value < fama_proxy(retracted.results).value - 0.1


@pytest.mark.parametrize("states_ids", [True, False])
def test_a_reworded_memory_is_traced_by_its_id_or_else_is_reported(states_ids):
    class Rewording(AppendOnly):
        def write(self, text, owner):
            decisions = super().write(f"Noted: {text}", owner)
            return decisions if states_ids else None

    suite = narrowed(read_suite("starter"), [], ["single-hop"])
    run = run_retrieval(suite, MemoryUnderTest(Rewording(), 5))
    assert run.summary.metrics["hit_rate"] == states_ids
    assert any("could not be traced" in note for note in run.caveats()) is not states_ids


def test_replaying_the_reference_ranking_of_locomo_gives_trec_evals_scores():
    suite, ranked = read_suite(str(shared_data("locomo/locomo10.json"))), {}
    for line in shared_data("reference/locomo_bm25.run").read_text().splitlines():
        query, _, turn, *_ = line.split()
        ranked.setdefault(query, []).append(turn)
    rankings = []
    for scenario in suite.scenarios:
        written = {message.id: message.written for message in scenario.history}
        rankings += [[written[turn] for turn in ranked[q.id]] for q in scenario.questions if q.evidence]

    class Replay(AppendOnly):
        def recall(self, query, owner, k):
            return rankings.pop(0)

    metrics = run_retrieval(suite, MemoryUnderTest(Replay(), 10)).summary.metrics
    expected = json.loads(shared_data("reference/expected.json").read_text())["overall"]
    names = {
        "hit_rate": "success@10",
        "precision": "P@10",
        "recall": "recall@10",
        "mrr": "MRR",
        "ndcg": "nDCG@10",
    }
    assert [metrics[name] for name in names] == pytest.approx([expected[name] for name in names.values()])


def test_one_command_scores_a_conversation_of_locomo_on_real_mem0():
    module("mem0")
    minilm.embed(["Skips here if the model is missing."])
    options = ["--memory", "benchmarks.memories:mem0", "--verbatim", "--scenario", "conv-30", "--json"]
    report = json.loads(cli("eval", "retrieval", shared_data("locomo/locomo10.json"), *options).stdout)
    assert (report["cases"], report["errors"]) == (105, 0)
    # Ten turns picked at random from its 369 would hit about 3% of the time.
    assert report["metrics"]["hit_rate"] > 0.3
    assert not any("remain" in note for note in report["notes"])
