"""Comparing two runs case by case, so that an edit to the set is never taken for a regression."""

from __future__ import annotations

from collections.abc import Mapping
from math import comb
from typing import NamedTuple

from memobs.gates.baseline_file import BaselineRecord


class Comparison(NamedTuple):
    """The ids of the cases, by what became of them between two runs.

    Only *shared* cases, which are in both runs unedited, can flip: *lost* ones now fail, *gained* ones pass.
    """

    shared: list[str]
    lost: list[str]
    gained: list[str]
    added: list[str]
    removed: list[str]
    edited: list[str]

    @property
    def chance(self) -> float:
        """The sign test's p-value: how often chance alone would lose this many of the flips, or more."""
        flips = len(self.lost) + len(self.gained)
        term = total = comb(flips, len(self.lost))
        for lost in range(len(self.lost), flips):
            term = term * (flips - lost) // (lost + 1)
            total += term
        return total / (1 << flips)

    def as_json(self) -> dict[str, object]:
        ids = self._asdict()
        return {"compared": len(ids.pop("shared")), **ids, "p_value": self.chance}


def compare(before: Mapping[str, BaselineRecord], after: Mapping[str, BaselineRecord]) -> Comparison:
    both = [id for id in after if id in before]
    shared = [id for id in both if before[id].fingerprint == after[id].fingerprint]
    return Comparison(
        shared=shared,
        lost=[id for id in shared if before[id].passed and not after[id].passed],
        gained=[id for id in shared if after[id].passed and not before[id].passed],
        added=[id for id in after if id not in before],
        removed=[id for id in before if id not in after],
        edited=[id for id in both if before[id].fingerprint != after[id].fingerprint],
    )
