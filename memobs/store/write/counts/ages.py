"""Counting how old the injected entries are."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping

from memobs.core.clock import SECOND
from memobs.store.schema.measures import AGE_BUCKETS, Measure
from memobs.store.write.tally import Tally


def count_ages(tally: Tally, by_system_and_hour: Mapping[tuple[str, int], list[int]]) -> None:
    for (system, hour), ages in by_system_and_hour.items():
        # There is one for each hit, and sorting them is quicker than a loop in Python.
        ages.sort()
        ends = [*(bisect_right(ages, bound * SECOND) for bound in AGE_BUCKETS), len(ages)]
        for bound, start, end in zip((*AGE_BUCKETS, "+Inf"), (0, *ends), ends, strict=False):
            if end > start:
                tally.add(system, Measure.AGE_BUCKET, hour, str(bound), end - start)
        if ages:
            tally.add(system, Measure.AGE, hour, "", sum(ages[bisect_right(ages, 0) :]) / SECOND)
