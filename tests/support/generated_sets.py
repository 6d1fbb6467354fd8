"""LoCoMo's extracted facts as a store, with labelled and generated sets, and changes to the retriever."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path

from memobs.core import clock
from memobs.golden.cases import Case, GoldenSet
from memobs.golden.set_file import SetFile
from tests.support import cli, shared_data
from tests.support.regressions import Index, judge

K = 5
KINDS = ("labelled", "message", "keywords")


def _texts(change):
    return lambda index: replace(index, memories=change(index.memories))


CHANGES = {
    "Nothing": lambda index: index,
    "Entries stored in another order": _texts(
        lambda held: dict(sorted(held.items(), key=lambda item: item[1]))
    ),
    "A threshold of 0.05": lambda index: replace(index, threshold=0.05),
    "48 dimensions": lambda index: replace(index, dimensions=48),
    "16 dimensions": lambda index: replace(index, dimensions=16),
    "Top-k of 1": lambda index: replace(index, top_k=1),
    "A threshold of 0.6": lambda index: replace(index, threshold=0.6),
    "Texts cut to 30 characters": _texts(lambda held: {id: text[:30] for id, text in held.items()}),
    "The newest quarter not indexed": _texts(lambda held: dict([*held.items()][: len(held) * 3 // 4])),
    "Every entry stored three times": _texts(
        lambda held: held | {f"{i}{n}": t for i, t in held.items() for n in "ab"}
    ),
}


def outcomes(number):
    """For each change and each kind of set: whether the gate passes, and the hit rate."""
    facts, labelled = _conversation(number)
    sets = {"labelled": labelled, "message": _generated(facts, True), "keywords": _generated(facts, False)}
    index = Index({id: text for id, text, _ in facts}, threshold=-1)
    baselines = {kind: judge(cases, index, False, K)[1] for kind, cases in sets.items()}
    return {
        name: {
            kind: (verdict.passed, verdict.run.summary.metrics["hit_rate"])
            for kind, cases in sets.items()
            for verdict in [judge(cases, change(index), False, K, baselines[kind])[0]]
        }
        for name, change in CHANGES.items()
    }


def _conversation(number):
    sample = json.loads(shared_data("locomo/locomo10.json").read_text())[number]
    said = {
        t["dia_id"]: t["text"]
        for turns in sample["conversation"].values()
        if isinstance(turns, list)
        for t in turns
    }
    pairs = [pair for session in sample["observation"].values() for its in session.values() for pair in its]
    facts = [(f"m{n}.", text, source) for n, (text, source) in enumerate(pairs) if str(source) in said]
    cases = [
        Case(qa["question"], expected=expected)
        for qa in sample["qa"]
        if (expected := tuple(id for id, _, source in facts if source in qa["evidence"]))
    ]
    return [(id, text, said[source]) for id, text, source in facts], GoldenSet.of("locomo", cases)


def _generated(facts, with_messages):
    with tempfile.TemporaryDirectory() as folder:
        events, db, out = (Path(folder, name) for name in ("events.jsonl", "memobs.db", "set.jsonl"))
        line = {"type": "decision", "op": "ADD", "at": clock.now() / clock.SECOND}
        lines = (line | {"id": i, "text": t, "message": m if with_messages else None} for i, t, m in facts)
        events.write_text("\n".join(map(json.dumps, lines)))
        cli("import", events, "--db", db)
        cli("golden", "generate", "--out", out, "--db", db, "--judge", "words")
        return SetFile(out).read()
