"""Whether a generated set's gate agrees with that of LoCoMo's own questions, with real MiniLM embeddings.

It needs ../shared/data/locomo, and the model in MINILM_DIR as .ci/setup.d/minilm.sh fetches it.
"""

from __future__ import annotations

import argparse

from tests.support.generated_sets import CHANGES, KINDS, outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=10, choices=range(1, 11))
    runs = [outcomes(number) for number in range(parser.parse_args().conversations)]
    print(f"| Change | {' | '.join(KINDS)} |\n|---|---|---|---|")
    for change in CHANGES:
        cells = []
        for kind in KINDS:
            passed, rates = zip(*(run[change][kind] for run in runs), strict=True)
            cells.append(f"{sum(rates) / len(rates):.2f}, fails {passed.count(False)}")
        print(f"| {change} | {' | '.join(cells)} |")
    for kind in KINDS[1:]:
        agreed = [sum(each[kind][0] == each["labelled"][0] for each in run.values()) for run in runs]
        print(f"{kind}: agrees on {sum(agreed)} of {len(runs) * len(CHANGES)}; least {min(agreed)}")


if __name__ == "__main__":
    main()
