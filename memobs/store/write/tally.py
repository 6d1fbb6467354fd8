"""Adding to the rollups, in the same transaction as the events counted."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from memobs.core.clock import HOUR
from memobs.store.engines.database import Database
from memobs.store.schema.measures import NO_SYSTEM, Measure

CAPS = {"system": 32, "scope": 16, "kind": 48, "counter": 16}
"""How many values each label may take. Later ones share `OVERFLOW`, so series stay bounded."""
OVERFLOW = "other"
UNLABELLED = "unknown"


class Tally:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._amounts: defaultdict[tuple[str, str, int, str], float] = defaultdict(float)
        self._by_segment: defaultdict[tuple[str, str, str, int, str], float] = defaultdict(float)
        self._labels: dict[str, set[str]] = {label: set() for label in CAPS}
        self._new_labels: list[tuple[str, str]] = []
        for label, name in db.select(["label", "name"], "label_values"):
            self._labels[label].add(name)

    @property
    def systems(self) -> set[str]:
        return self._labels["system"]

    def label(self, label: str, name: str | None) -> str:
        """The value that *name* is counted under. The same name always gets the same value."""
        if name is None:
            return UNLABELLED
        known = self._labels[label]
        if name not in known:
            if len(known) >= CAPS[label]:
                return OVERFLOW
            known.add(name)
            self._new_labels.append((label, name))
        return name

    def add(
        self,
        system: str,
        measure: Measure,
        at: int,
        labels: str = "",
        amount: float = 1,
        segments: Iterable[str] = (),
    ) -> None:
        """Add to the system's count, and to that of each of its *segments*."""
        hour = at - at % HOUR
        self._amounts[system, measure, hour, labels] += amount
        for segment in segments:
            self._by_segment[self.label("system", system), segment, str(measure), hour, str(labels)] += amount

    def add_all(self, system: str, changes: Iterable[tuple[Measure, int, str, int]], times: int = 1) -> None:
        amounts = self._amounts
        for measure, at, labels, amount in changes:
            amounts[system, measure, at - at % HOUR, labels] += times * amount

    def save(self) -> None:
        hours: defaultdict[tuple[str, str, int, str], float] = defaultdict(float)
        totals: defaultdict[tuple[str, str, str], float] = defaultdict(float)
        for (system, measure, hour, labels), amount in self._amounts.items():
            system = system if system == NO_SYSTEM else self.label("system", system)
            totals[system, str(measure), str(labels)] += amount
            if amount:
                hours[system, str(measure), hour, str(labels)] += amount
        self._add_to(
            "rollup_hours", ("system", "measure", "hour_at", "labels"), [(*k, v) for k, v in hours.items()]
        )
        self._add_to("rollup_totals", ("system", "measure", "labels"), [(*k, v) for k, v in totals.items()])
        parts = [(*key, amount) for key, amount in self._by_segment.items() if amount]
        self._add_to("segment_hours", ("system", "segment", "measure", "hour_at", "labels"), parts)
        self._db.insert("label_values", ("label", "name"), self._new_labels)
        self._amounts.clear()
        self._by_segment.clear()
        self._new_labels = []

    def _add_to(self, table: str, key: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        add = f"ON CONFLICT ({', '.join(key)}) DO UPDATE SET amount = {table}.amount + excluded.amount"
        self._db.insert(table, (*key, "amount"), rows, add)


def buckets(bounds: Sequence[float], values: Iterable[float]) -> dict[str, int]:
    """How many of *values* fall under each upper bound, and not under the one before."""
    places = Counter(bisect_left(bounds, value) for value in values)
    return {str(bounds[place]) if place < len(bounds) else "+Inf": count for place, count in places.items()}
