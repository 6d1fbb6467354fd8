"""What the store holds, and how old the memories in prompts are."""

from __future__ import annotations

from memobs.export.catalogue import Histogram, Samples, Snapshot, metric
from memobs.health import curves
from memobs.store import AGE_BUCKETS, Measure


@metric(
    "memobs_duplicate_ratio", "gauge", ["system"], "Share of live entries that repeat another.", has_past=True
)
def duplicates(snapshot: Snapshot) -> Samples:
    return [((system,), curves.duplicate_ratio(sums)) for system, sums in snapshot.systems]


@metric(
    "memobs_contradiction_ratio",
    "gauge",
    ["system"],
    "Share of live entries that a newer one contradicts. Absent until a scan has judged them.",
    has_past=True,
)
def contradictions(snapshot: Snapshot) -> Samples:
    return [((system,), curves.contradiction_ratio(sums)) for system, sums in snapshot.systems]


@metric(
    "memobs_unreachable_entries",
    "gauge",
    ["system"],
    "Entries of a watched folder that are past the limit of what is loaded, or in no index.",
    has_past=True,
)
def unreachable(snapshot: Snapshot) -> Samples:
    return [((system,), sums.of(Measure.UNREACHABLE)) for system, sums in snapshot.systems]


@metric(
    "memobs_injected_age_seconds", "histogram", ["system"], "Age of each injected entry whose date is known."
)
def injected_age(snapshot: Snapshot) -> Samples:
    for system, sums in snapshot.systems:
        counts = {bound: count for (bound,), count in sums.by_labels(Measure.AGE_BUCKET).items()}
        yield (system,), Histogram.of(AGE_BUCKETS, counts, sums.of(Measure.AGE))


@metric(
    "memobs_discrepancies_total",
    "counter",
    ["system", "kind"],
    "Signs that the store differs from what was written: a text cut short, an entry that a bulk delete left, "
    "one listed without its owner, or one stored for an owner who never searches. Each sighting counts.",
)
def discrepancies(snapshot: Snapshot) -> Samples:
    kinds = (Measure.TEXT_LOSS, Measure.LEFT_BEHIND, Measure.ORPHANS, Measure.UNREAD)
    return [((system, kind.value), sums.of(kind)) for system, sums in snapshot.systems for kind in kinds]
