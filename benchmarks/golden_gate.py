"""How often the golden gate names the right remedy, on LoCoMo with real MiniLM embeddings.

It needs ../shared/data/locomo, and the model in MINILM_DIR as .ci/setup.d/minilm.sh fetches it.
"""

from __future__ import annotations

import argparse
from collections import Counter

from tests.support.regressions import CHANGES, verdict_after


def outcome(change: str, number: int, listed: bool) -> str:
    verdict = verdict_after(change, number, listed)
    causes = [remedy.cause for remedy in verdict.remedies]
    if verdict.passed:
        return "passed"
    return "right" if causes == CHANGES[change][2] else "cannot tell" if causes == ["unknown"] else "wrong"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=10, choices=range(1, 11))
    numbers = range(parser.parse_args().conversations)
    print("| Change | Right remedy | With a listing | Search alone |\n|---|---|---|---|")
    for change, (_, _, causes) in CHANGES.items():
        counts = [Counter(outcome(change, number, listed) for number in numbers) for listed in (True, False)]
        cells = [", ".join(f"{count} {name}" for name, count in one.most_common()) for one in counts]
        print(f"| {change} | {', '.join(causes) or 'none'} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
