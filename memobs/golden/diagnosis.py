"""Why a case missed, and what to do about a run that got worse."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from enum import StrEnum
from math import isclose
from typing import NamedTuple

from memobs.golden.baseline import CaseRecord, Regression
from memobs.golden.contents import StoreContents
from memobs.golden.runner import CaseResult, Runner
from memobs.targets.defaults import MAX_K

_LEAST_DEPTH = 50
_GROWN = 1.1
"""A store this many times its size at the baseline has grown enough to crowd results."""
_TELLING_SHARE = 0.25
"""The share of the new hits that must be copies, or old entries, for that to be named as the cause.

Under an unchanged ranking no old entry overtakes another, so this only has to leave room for ties.
"""
_STEADY_SHARE = 0.9
_SAME_SCORE = 0.002


class MissStage(StrEnum):
    RANKED_TOO_LOW = "ranked_too_low"
    NOT_IN_STORE = "not_in_store"
    ID_CHANGED = "id_changed"
    UNKNOWN = "unknown"


class Miss(NamedTuple):
    stage: MissStage
    detail: str


class Cause(StrEnum):
    RETRIEVAL = "retrieval"
    BLOAT = "bloat"
    MISSING = "missing"
    IDS = "ids"
    STALE = "stale"
    UNKNOWN = "unknown"


_ACTIONS = {
    Cause.RETRIEVAL: "Fix retrieval: check the embedder, top-k, threshold, filters or reranker.",
    Cause.BLOAT: "The store is bloating: fix extraction and deduplication, and archive what is unused.",
    Cause.MISSING: "Expected memories are not in the store: find what deleted them or kept them out.",
    Cause.IDS: "The right memories came back under new ids: name them with expected_text.",
    Cause.STALE: "Forbidden memories came back: check that updates and deletes reach the index.",
    Cause.UNKNOWN: "Cannot tell a worse ranking from a more crowded store. To tell next time, "
    "keep a baseline that records the store's size: --baseline, with --list if the target is a function.",
}


class Remedy(NamedTuple):
    cause: Cause
    evidence: str

    @property
    def action(self) -> str:
        return _ACTIONS[self.cause]


def explain_miss(
    result: CaseResult, runner: Runner, contents: StoreContents, before: CaseRecord | None
) -> Miss:
    case = result.case
    was_right = {hash for hash, _, relevant in before.returned if relevant} if before else set()
    if not case.expected_text and was_right.intersection(CaseRecord.of(result).hashes):
        return Miss(MissStage.ID_CHANGED, "the same text came back under another id")
    held = contents.has_expected(case)
    # A listing is trusted when it lacks the entry. The database may be out of date, so search deeper.
    if held is not False or contents.source != "listing":
        rank = runner.run_case(case, min(MAX_K, max(_LEAST_DEPTH, 5 * runner.k))).rank
        if rank is not None:
            return Miss(MissStage.RANKED_TOO_LOW, f"ranked too low: a deeper search has it at rank {rank}")
    if held is None:
        return Miss(
            MissStage.UNKNOWN, "not found by a deeper search either; --list would tell if the store has it"
        )
    if held:
        return Miss(
            MissStage.RANKED_TOO_LOW, "ranked too low: it is in the store, but even a deeper search omits it"
        )
    return Miss(MissStage.NOT_IN_STORE, "not in the store")


def remedy_for_floors(below: Collection[str], hits_held: bool, misses: Collection[Miss]) -> Remedy:
    """Choose a remedy with no baseline, from the misses and the metrics that are *below* their floors."""
    if "precision" not in below:
        return _not_for_retrieval(misses) or Remedy(
            Cause.RETRIEVAL, "expected memories do not rank high enough"
        )
    if hits_held:
        return Remedy(Cause.BLOAT, "precision is below its floor while the hit rate holds")
    return _not_for_retrieval(misses) or Remedy(Cause.UNKNOWN, "misses lower hit rate and precision alike")


def remedy_for_regression(regression: Regression, misses: Collection[Miss]) -> Remedy:
    """Choose a remedy, trying the strongest evidence first.

    Which metric fell comes last, since at a fixed k it says little.
    """
    before, after = regression.before, regression.after
    if after.k < before.k:
        return Remedy(Cause.RETRIEVAL, f"k was lowered from {before.k} to {after.k}")
    return (
        _not_for_retrieval(misses)
        or _from_newcomers(regression)
        or _from_store(regression)
        or _from_metrics(regression.fallen())
    )


def _not_for_retrieval(misses: Collection[Miss]) -> Remedy | None:
    stages = Counter(miss.stage for miss in misses)
    for stage, cause in ((MissStage.ID_CHANGED, Cause.IDS), (MissStage.NOT_IN_STORE, Cause.MISSING)):
        if 2 * stages[stage] > len(misses):
            return Remedy(cause, f"true of {stages[stage]} of the {len(misses)} misses examined")
    return None


def _from_newcomers(regression: Regression) -> Remedy | None:
    """Choose a remedy from the hits that are new in the cases that got worse."""
    familiar = {hash for case in regression.before.cases.values() for hash in case.hashes}
    copies = old = total = 0
    for id in regression.worse:
        had, has = (Counter(case.hashes) for case in regression.pairs[id])
        for hash, more in (has - had).items():
            first = hash not in had
            total, copies, old = total + more, copies + more - first, old + (first and hash in familiar)
    if not total:
        return Remedy(Cause.RETRIEVAL, "no other memory moved in: the results were cut shorter or reordered")
    moved_in = f"of the {total} results that moved in"
    if copies >= _TELLING_SHARE * total:
        return Remedy(Cause.BLOAT, f"{copies} {moved_in} are copies of another")
    if old >= _TELLING_SHARE * total:
        return Remedy(
            Cause.RETRIEVAL, f"{old} {moved_in} were already in the store, and are ranked differently"
        )
    return None


def _from_store(regression: Regression) -> Remedy | None:
    growth = regression.growth
    if growth is not None and growth >= _GROWN:
        return Remedy(
            Cause.BLOAT, f"the store is {growth:.1f} times its size, and unfamiliar memories moved in"
        )
    # A looser threshold or a longer list also lets unfamiliar memories in, but below the familiar ones.
    if _scores_are_steady(regression) and any(
        _was_overtaken(*regression.pairs[id]) for id in regression.worse
    ):
        return Remedy(Cause.BLOAT, "familiar memories score as they did, so those that overtook them are new")
    if growth is not None:
        return Remedy(Cause.RETRIEVAL, f"other memories moved in, with the store's size at {growth - 1:+.0%}")
    return None


def _from_metrics(fallen: Collection[str]) -> Remedy:
    if "precision" not in fallen:
        return Remedy(Cause.RETRIEVAL, "results got worse while precision held")
    if "hit_rate" not in fallen:
        return Remedy(Cause.BLOAT, "precision fell while the hit rate held")
    return Remedy(Cause.UNKNOWN, "hit rate and precision fell together, and the store's growth is not known")


def _scores_are_steady(regression: Regression) -> bool:
    scores = []
    for old, new in regression.pairs.values():
        earlier = {hash: score for hash, score, _ in old.returned if score is not None}
        scores += [
            (earlier[hash], now) for hash, now, _ in new.returned if hash in earlier and now is not None
        ]
    steady = [old for old, new in scores if isclose(old, new, rel_tol=_SAME_SCORE)]
    # Scores that are constant, or made from the rank, take at most k values and prove nothing.
    return len(set(steady)) > regression.before.k and len(steady) >= _STEADY_SHARE * len(scores)


def _was_overtaken(old: CaseRecord, new: CaseRecord) -> bool:
    return not set(old.hashes).issuperset(new.hashes[: len(old.hashes)])
