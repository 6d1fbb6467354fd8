"""A vector store of a LoCoMo conversation, with real MiniLM embeddings, and ways to make it worse."""

import json
from dataclasses import dataclass, replace
from functools import cache

from memobs.gates import Gate
from memobs.golden.baseline import SetBaseline
from memobs.golden.cases import Case, GoldenSet
from memobs.golden.contents import read_contents
from memobs.golden.gate import SetVerdict
from memobs.golden.runner import Runner
from memobs.targets.loading import Target
from tests.support import minilm, module, shared_data

K = 10


@cache
def conversation(number):
    """Its turns by id, every other question as a golden set, and junk."""
    sample = json.loads(shared_data("locomo/locomo10.json").read_text())[number]
    sessions = [turns for turns in sample["conversation"].values() if isinstance(turns, list)]
    memories = {turn["dia_id"]: f"{turn['speaker']}: {turn['text']}" for turns in sessions for turn in turns}
    cases = [
        Case(qa["question"], category=str(qa["category"]), expected=tuple(dict.fromkeys(qa["evidence"])))
        for qa in sample["qa"]
        if qa["evidence"] and memories.keys() >= set(qa["evidence"])
    ]
    # What an extractor with no judgement stores: the questions that were asked, as if they were facts.
    junk = {f"junk{i}": f"The user asked: {qa['question']}" for i, qa in enumerate(sample["qa"])}
    return memories, GoldenSet.of("locomo", cases[::2]), junk


@dataclass(frozen=True)
class Index:
    memories: dict
    top_k: int = 1000
    dimensions: int = minilm.DIMENSIONS
    threshold: float = 0.4

    def embed(self, texts):
        vectors = minilm.embed(texts)[:, : self.dimensions]
        return vectors / module("numpy").linalg.norm(vectors, axis=1, keepdims=True)

    def target(self, listed):
        entries = [{"id": id, "text": text} for id, text in self.memories.items()]
        vectors = self.embed(list(self.memories.values()))

        def search(query, owner, k):
            scores = vectors @ self.embed([query])[0]
            best = (-scores).argsort(kind="stable")[: min(k, self.top_k)]
            return [entries[i] | {"score": scores[i]} for i in best if scores[i] >= self.threshold]

        return Target(search, (lambda owner: entries) if listed else None)


def judge(golden_set, index, listed, k=K, baseline=None):
    runner = Runner(index.target(listed), k)
    run, contents = runner.run(golden_set), read_contents(golden_set.cases, runner)
    return SetVerdict(run, Gate(baseline=baseline), runner, contents), SetBaseline.of(run, contents)


def _unchanged(index, junk):
    return index


def _diluted(index, junk):
    return replace(index, memories=index.memories | junk)


def _doubled(index, junk):
    return _diluted(index, {f"copy of {id}": text for id, text in index.memories.items()})


def _reworded(index, junk):
    return _diluted(
        index, {f"summary of {id}": f"Noted earlier, {text}" for id, text in index.memories.items()}
    )


def _set(**fields):
    return lambda index, junk: replace(index, **fields)


CHANGES = {
    "Nothing": (_unchanged, K, []),
    "`--k` lowered to 3": (_unchanged, 3, ["retrieval"]),
    "Top-k lowered to 3 inside the target": (_set(top_k=3), K, ["retrieval"]),
    "Threshold raised to 0.6": (_set(threshold=0.6), K, ["retrieval"]),
    "Embeddings cut to 32 dimensions": (_set(dimensions=32), K, ["retrieval"]),
    "Questions stored as memories": (_diluted, K, ["bloat"]),
    "Every memory stored twice": (_doubled, K, ["bloat"]),
    "Every memory stored again, reworded": (_reworded, K, ["bloat"]),
}
"""How the index changes, the k that the set is run at, and the right remedies."""


def verdict_after(change, number, listed):
    memories, golden_set, junk = conversation(number)
    alter, k, _ = CHANGES[change]
    _, baseline = judge(golden_set, Index(memories), listed)
    return judge(golden_set, alter(Index(memories), junk), listed, k, baseline)[0]
