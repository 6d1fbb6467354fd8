"""What got worse since the baseline."""

from __future__ import annotations

from collections.abc import Collection
from statistics import fmean
from typing import NamedTuple

from memobs.gates.comparison import compare
from memobs.gates.gate import has_fallen
from memobs.golden.baseline import SetBaseline
from memobs.golden.contents import StoreContents
from memobs.golden.runner import Runner
from memobs.golden.runs import SetRun

_COMPARED = ("hit_rate", "precision", "recall", "mrr", "ndcg")


class MeanChange(NamedTuple):
    before: float
    after: float


class Regression:
    """Compares a run with its baseline, over the unedited cases that both answered.

    A case that has begun to fail is searched again. If it then passes, it is *unstable* and is not counted.
    """

    def __init__(self, before: SetBaseline, run: SetRun, contents: StoreContents, runner: Runner) -> None:
        after = SetBaseline.of(run, contents)
        self.before, self.after = before, after
        flips = compare(before.cases, after.cases)
        self.pairs = {id: (before.cases[id], after.cases[id]) for id in flips.shared}
        self.leaked = [id for id, (old, new) in self.pairs.items() if new.forbidden and not old.forbidden]
        # A forbidden hit is a leak even if it is rare, so those cases are not searched again.
        doubtful = [run.by_id[id].case for id in flips.lost if not after.cases[id].forbidden]
        self.unstable = [
            again.case.id for again in runner.caller.map(runner.run_case, doubtful) if again.passed
        ]
        for id in self.unstable:
            del self.pairs[id]
        self.flips = flips._replace(
            lost=[id for id in flips.lost if id in self.pairs],
            removed=[id for id in flips.removed if id not in run.by_id],
        )
        self._scores = {
            id: (o.scores, n.scores) for id, (o, n) in self.pairs.items() if o.scores and n.scores
        }

    def changes(self, without: Collection[str] = ()) -> dict[str, MeanChange]:
        """Each mean at the baseline and now, leaving out the cases in *without*."""
        scores = [pair for id, pair in self._scores.items() if id not in without]
        sides = list(zip(*scores, strict=True))
        return {
            name: MeanChange(*(fmean(getattr(one, name) for one in side) for side in sides))
            for name in _COMPARED
            if scores
        }

    def fallen(self, tolerance: float = 0.0, without: Collection[str] = ()) -> dict[str, MeanChange]:
        """The means that have lost more than the share *tolerance* of their value."""
        return {name: c for name, c in self.changes(without).items() if has_fallen(*c, tolerance)}

    @property
    def worse(self) -> list[str]:
        """Cases with any score lower, or that got something where nothing should come back."""
        lower = [id for id, (old, new) in self._scores.items() if any(map(float.__lt__, new, old))]
        return lower + [id for id in self.flips.lost if id not in self._scores and id not in self.leaked]

    @property
    def growth(self) -> float | None:
        """The store's size over its size at the baseline, if both are known."""
        sizes = [
            (old.store, new.store) for old, new in self.pairs.values() if old.store and new.store is not None
        ]
        if not sizes or self.before.store_source != self.after.store_source:
            return None
        return sum(new for _, new in sizes) / sum(old for old, _ in sizes)
