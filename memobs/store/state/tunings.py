"""The latest tuning curve of each golden set."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import NamedTuple

from memobs.store.engines.database import Database


class TuningPoint(NamedTuple):
    k: int
    min_score: float | None
    hit_rate: float
    precision: float
    tokens: float | None
    """None if a hit came without its text."""
    returned: float
    forbidden_rate: float

    @property
    def cost(self) -> float:
        return self.returned if self.tokens is None else self.tokens


class StoredTuning(NamedTuple):
    system: str
    set_name: str
    finished_at: int
    points: Sequence[TuningPoint]
    recommended: TuningPoint


def save(db: Database, tuning: StoredTuning) -> None:
    row = [*tuning[:3], json.dumps(tuning.points), tuning.points.index(tuning.recommended)]
    with db.writing():
        db.execute("DELETE FROM golden_tunings WHERE system = ? AND set_name = ?", tuning[:2])
        db.insert("golden_tunings", StoredTuning._fields, [row])


def latest(db: Database) -> list[StoredTuning]:
    found = []
    for system, name, at, stored, place in db.select(
        StoredTuning._fields, "golden_tunings ORDER BY system, set_name"
    ):
        points = list(map(TuningPoint._make, json.loads(stored)))
        found.append(StoredTuning(system, name, at, points, points[place]))
    return found
