"""The scores that public benchmarks define, computed as their own scorers compute them."""

from __future__ import annotations

import re
import string
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from memobs.tasks.stems import stem

_PUNCTUATION = str.maketrans("", "", string.punctuation)
_IGNORED = re.compile(r"\b(?:a|an|the|and)\b")


def token_f1(prediction: str, answer: str, category: str | None = None) -> float:
    """LoCoMo's F1, quirks included. Its categories 1, 3 and 5 have rules of their own."""
    if category == "5":
        return float(
            any(part in prediction.lower() for part in ("no information available", "not mentioned"))
        )
    if category == "1":
        given = [_tokens(part) for part in prediction.split(",")]
        return fmean(max(_f1(part, gold) for part in given) for gold in map(_tokens, answer.split(",")))
    return _f1(_tokens(prediction), _tokens(answer.partition(";")[0] if category == "3" else answer))


def fama(presence: Sequence[bool], forgetting: Sequence[bool]) -> float:
    """Memora's forgetting-aware accuracy, from whether each criterion of the two kinds was met."""
    if not presence:
        return 0.0
    return max(0.0, fmean(presence) - forgetting.count(False) / (len(presence) + len(forgetting)))


def _tokens(text: str) -> Counter[str]:
    return Counter(map(stem, _IGNORED.sub(" ", text.lower().translate(_PUNCTUATION)).split()))


def _f1(given: Counter[str], gold: Counter[str]) -> float:
    shared = (given & gold).total()
    return 2 * shared / (given.total() + gold.total()) if shared else 0.0
