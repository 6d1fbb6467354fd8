"""The catalogue as OTLP metrics, under the names and labels that Prometheus sees."""

from __future__ import annotations

from opentelemetry.sdk.metrics import export as otlp

from memobs.core import clock
from memobs.delivery.spans import exporters
from memobs.export.catalogue import DATABASE_LABEL, Histogram, Metric, Snapshot, catalogue
from memobs.files.config_file import Config
from memobs.store import Database, rollups

# Cumulative, because the database holds totals. Deltas would need shared state for each collector.
_CUMULATIVE = otlp.AggregationTemporality.CUMULATIVE


def send_metrics(db: Database, config: Config) -> None:
    with db.reading():
        snapshot = Snapshot(db, config, clock.now())
        start = _counting_since(snapshot)
        metrics = [found for metric in catalogue() if (found := _convert(metric, snapshot, start))]
    scope = otlp.ScopeMetrics(exporters.SCOPE, metrics, "")
    data = otlp.MetricsData([otlp.ResourceMetrics(exporters.agent_resource(db.id), [scope], "")])
    with exporters.Exporter("METRICS") as exporter:
        exporter.send(data)


def _counting_since(snapshot: Snapshot) -> int:
    """The sums' start time. It is the same on every replica, since a start that moves reads as a reset."""
    active = (rollups.active_hours(snapshot.db, system, snapshot.now) for system, _ in snapshot.systems)
    return min((hours[0] for hours in active if hours), default=clock.hour_of(snapshot.now))


def _convert(metric: Metric, snapshot: Snapshot, start: int) -> otlp.Metric | None:
    began, now = start * 1000, snapshot.now * 1000
    numbers, histograms = [], []
    for values, value in metric.read(snapshot):
        labels = {DATABASE_LABEL: snapshot.db.id, **dict(zip(metric.labels, values, strict=True))}
        if isinstance(value, Histogram):
            counts = [round(count) for count in value.counts]
            extremes = {"min": None, "max": None}  # Not kept, and optional on the wire.
            histograms.append(
                otlp.HistogramDataPoint(
                    labels,
                    began,
                    now,
                    sum(counts),
                    value.sum,
                    counts,
                    value.bounds,
                    **extremes,  # type: ignore[arg-type]
                )
            )
        elif value is not None:
            numbers.append(otlp.NumberDataPoint(labels, began, now, float(value)))
    if not numbers and not histograms:
        return None
    data: dict[str, otlp.DataT] = {
        "gauge": otlp.Gauge(numbers),
        "counter": otlp.Sum(numbers, _CUMULATIVE, is_monotonic=True),
        "histogram": otlp.Histogram(histograms, _CUMULATIVE),
    }
    # Any other unit would be added to the name on the way into Prometheus.
    unit = "s" if metric.name.endswith("_seconds") else ""
    return otlp.Metric(metric.name, metric.help, unit, data[metric.kind])
