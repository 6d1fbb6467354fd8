"""Three rates for each value of the tag ``release``. Other tags stay out of Prometheus."""

from __future__ import annotations

from collections.abc import Callable

from memobs.export.catalogue import Samples, Snapshot, metric
from memobs.health import curves
from memobs.store import Sums

_LABELS = ("system", "release")


def _each(snapshot: Snapshot, figure: Callable[[Sums], float | None]) -> Samples:
    return [(labels, figure(sums)) for labels, sums in snapshot.releases.items()]


@metric(
    "memobs_release_noop_ratio", "gauge", _LABELS, "A release's NOOP ratio in the last day.", has_past=True
)
def noop_ratio(snapshot: Snapshot) -> Samples:
    return _each(snapshot, curves.noop_ratio)


@metric(
    "memobs_release_success_ratio",
    "gauge",
    _LABELS,
    "A release's task success in the last day.",
    has_past=True,
)
def success(snapshot: Snapshot) -> Samples:
    return _each(snapshot, curves.success_ratio)


@metric(
    "memobs_release_recall_tokens",
    "gauge",
    _LABELS,
    "A release's mean recall tokens in the last day.",
    has_past=True,
)
def tokens(snapshot: Snapshot) -> Samples:
    return _each(snapshot, curves.mean_tokens)
