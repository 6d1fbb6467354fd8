"""The five curves."""

from __future__ import annotations

from memobs.export.catalogue import Histogram, Samples, Snapshot, metric
from memobs.health import curves
from memobs.store import TOKEN_BUCKETS, Measure


@metric(
    "memobs_entries",
    "gauge",
    ["system", "scope", "kind"],
    "Live entries in the memory system.",
    has_past=True,
)
def entries(snapshot: Snapshot) -> Samples:
    for system, sums in snapshot.systems:
        for labels, count in sums.by_labels(Measure.ENTRIES).items():
            yield (system, *labels), count


@metric("memobs_recall_tokens", "histogram", ["system"], "Tokens of the injected hits, per trace.")
def recall_tokens(snapshot: Snapshot) -> Samples:
    for system, sums in snapshot.systems:
        counts = {bound: count for (bound,), count in sums.by_labels(Measure.TOKEN_BUCKET).items()}
        yield (system,), Histogram.of(TOKEN_BUCKETS, counts, sums.of(Measure.TOKENS))


@metric(
    "memobs_golden_hit_ratio", "gauge", ["system", "set"], "Hit rate of the latest golden run.", has_past=True
)
def golden_hit(snapshot: Snapshot) -> Samples:
    return [((run.system, run.set_name), run.hit_rate) for run in snapshot.latest_golden]


@metric(
    "memobs_golden_precision_ratio",
    "gauge",
    ["system", "set"],
    "Precision of the latest golden run.",
    has_past=True,
)
def golden_precision(snapshot: Snapshot) -> Samples:
    return [((run.system, run.set_name), run.precision) for run in snapshot.latest_golden]


@metric("memobs_decisions_total", "counter", ["system", "op"], "Write decisions whose status is ok.")
def decisions(snapshot: Snapshot) -> Samples:
    for system, sums in snapshot.systems:
        for op, count in curves.mix(sums).items():
            yield (system, op), count


@metric(
    "memobs_never_recalled_ratio", "gauge", ["system"], "Share of live entries never injected.", has_past=True
)
def never_recalled(snapshot: Snapshot) -> Samples:
    return [((system,), curves.never_recalled_ratio(sums)) for system, sums in snapshot.systems]
