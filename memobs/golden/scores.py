"""Scoring one case. With ids alone, each score is trec_eval's on the run cut at k."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import log2
from typing import NamedTuple

from memobs.core.events import Hit
from memobs.gates.whole_words import canonical
from memobs.golden.cases import Case
from memobs.golden.matching import expectations_met, is_forbidden


class JudgedHit(NamedTuple):
    rank: int
    hit: Hit
    relevant: bool
    forbidden: bool


class Scores(NamedTuple):
    """One case's scores. Each has the name of the metric that is its mean."""

    hit_rate: float
    precision: float
    recall: float
    mrr: float
    ndcg: float
    hit_rate_at_1: float


def score(case: Case, hits: Sequence[Hit], k: int) -> tuple[list[JudgedHit], Scores | None]:
    """The distinct hits among the first *k*, and the scores if the case expects anything.

    Each expectation is credited once: a second copy of the right entry counts as irrelevant.
    """
    judged: dict[tuple[str | None, str], JudgedHit] = {}
    ids: set[str] = set()
    texts: set[str] = set()
    for rank, hit in enumerate(hits[:k], 1):
        identity = (hit.owner, canonical(hit.text or "") if hit.id is None else hit.id)
        if identity not in judged:
            by_id, by_text = expectations_met(case, hit)
            relevant = bool(by_id - ids or by_text - texts) and not (case.generated and (ids or texts))
            judged[identity] = JudgedHit(rank, hit, relevant, is_forbidden(case, hit))
            ids |= by_id
            texts |= by_text
    returned = list(judged.values())
    if not case.expects:
        return returned, None
    ranks = [item.rank for item in returned if item.relevant]
    if not ranks:
        return returned, Scores(0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    # One hit may hold two expected texts, so more may be found than there are relevant hits.
    found = max(len(ids), len(texts), len(ranks))
    missing = 0 if case.generated else max(len(case.expected), len(case.expected_text), found) - found
    return returned, Scores(
        hit_rate=1.0,
        precision=len(ranks) / len(returned),
        recall=found / (found + missing),
        mrr=1 / ranks[0],
        ndcg=_gain(ranks) / _gain(range(1, min(k, len(ranks) + missing) + 1)),
        hit_rate_at_1=float(ranks[0] == 1),
    )


def _gain(ranks: Iterable[int]) -> float:
    return sum(1 / log2(rank + 1) for rank in ranks)
