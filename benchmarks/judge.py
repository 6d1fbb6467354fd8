"""How often the offline judge passes wrong and right answers: python -m benchmarks.judge FOLDER

FOLDER holds the answers of dial481/locomo-audit as real_answers.jsonl, wrong_specific.jsonl and
wrong_vague.jsonl, with the fields id, question, answer, prediction and lenient_judge_passed.
"""

import json
import sys
from pathlib import Path

from memobs.evaluation.tasks.judges.strict import StrictJudge

SETS = ("wrong_specific", "wrong_vague", "real_answers")
SPLITS = {"tuning": "012", "held out": "34"}
"""By conversation. The judge's rules are made with the first split alone in view."""


def passed(folder: Path, name: str, conversations: str) -> list[bool]:
    """Of the real answers, only those count that the lenient judge passed."""
    rows = map(json.loads, (folder / f"{name}.jsonl").read_text(encoding="utf-8").splitlines())
    return [
        bool(StrictJudge().answers(row["question"], [str(row["answer"])], row["prediction"]).passed)
        for row in rows
        if row["id"].split("_")[1] in conversations
        and (name != "real_answers" or row["lenient_judge_passed"])
    ]


def main() -> None:
    print(f"| Answers | {' | '.join(SPLITS)} |\n|---|---|---|")
    for name in SETS:
        splits = [passed(Path(sys.argv[1]), name, conversations) for conversations in SPLITS.values()]
        print(f"| {name} | {' | '.join(f'{sum(s) / len(s):.1%} ({sum(s)} of {len(s)})' for s in splits)} |")


if __name__ == "__main__":
    main()
