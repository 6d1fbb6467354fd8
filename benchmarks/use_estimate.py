"""How well the estimate of use tells the memory behind an answer from its neighbours.

``python -m benchmarks.use_estimate LOCOMO ANSWERS``

ANSWERS is JSONL with ``question`` and ``prediction``.

The memories are LoCoMo's observations. For each question, those that cite its evidence are "needed", and the
others that share most words with the question fill the prompt up to five. The answers were made from other
prompts, and being needed only stands in for being used.
"""

from __future__ import annotations

import argparse
import json
import re
from collections import Counter
from pathlib import Path

from memobs.explain.story import estimate_use
from memobs.text.words import words

_INJECTED = 5


def count(locomo: Path, answers: Path) -> Counter[tuple[bool, bool]]:
    """Memories, by whether they were needed and whether they were estimated used."""
    said = {row["question"]: row["prediction"] for row in map(json.loads, answers.read_text().splitlines())}
    counts: Counter[tuple[bool, bool]] = Counter()
    for sample in json.loads(locomo.read_text()):
        cited = {
            text: set(re.findall(r"D\d+:\d+", str(source)))
            for session in sample["observation"].values()
            for observations in session.values()
            for text, source in observations
        }
        worded = {text: set(words(text)) for text in cited}
        for case in sample["qa"]:
            question, asked = case["question"], set(words(case["question"]))
            needed = [text for text, turns in cited.items() if turns.intersection(case["evidence"])][
                :_INJECTED
            ]
            if needed and question in said:
                others = sorted(cited.keys() - needed, key=lambda text: (-len(asked & worded[text]), text))
                texts = (needed + others)[:_INJECTED]
                uses = estimate_use(said[question], question, texts)
                counts.update((text in needed, use.used) for text, use in zip(texts, uses, strict=True))
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measure the estimate of use on LoCoMo.")
    parser.add_argument("locomo", type=Path)
    parser.add_argument("answers", type=Path)
    counts = count(**vars(parser.parse_args()))
    print("| Memories | Injected | Estimated used |\n|---|--:|--:|")
    for needed, name in ((True, "Needed"), (False, "Neighbours")):
        total = counts[needed, True] + counts[needed, False]
        print(f"| {name} | {total:,} | {counts[needed, True] / total:.1%} |")
