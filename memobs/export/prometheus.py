"""The catalogue as a Prometheus collector."""

from __future__ import annotations

import os
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.metrics_core import Metric as Family
from prometheus_client.registry import Collector as BaseCollector
from prometheus_client.utils import floatToGoString

from memobs.core import clock, log, settings
from memobs.core.errors import MemobsError
from memobs.export.catalogue import DATABASE_LABEL, Histogram, Metric, Samples, Snapshot, catalogue
from memobs.export.metrics.health import DATABASE_UP
from memobs.files import config_file
from memobs.files.config_file import Config
from memobs.health.recent import CheckRun, RecentChecks
from memobs.health.thresholds import Thresholds
from memobs.store import Database, open_database


class Collector(BaseCollector):
    """Reads the database at each scrape, and holds no counts of its own. It fits any registry.

    Where the checks are slow, as with many systems, their state is reused for up to 45 seconds.

    *db* defaults to the database that this process records into, and *config* to ``memobs.toml``.
    """

    def __init__(self, db: str | os.PathLike[str] | None = None, config: Config | None = None) -> None:
        self._location = None if db is None else settings.load(db=db).db
        self._config = config or config_file.load()
        Thresholds(self._config)  # A bad threshold is refused now, and not at each scrape.
        self._database_id = ""
        self._checks = RecentChecks(self._config)

    def describe(self) -> Iterator[Family]:
        return (family(metric, "", ()) for metric in catalogue())

    def collect(self) -> list[Family]:
        try:
            with open_database(self._location or settings.current().db) as db:
                self._database_id = db.id
                return read_families(db, self._config, self._checks.get(db))
        except MemobsError as error:
            log.warning("cannot read the database", error=error, key="scrape")
        except Exception as error:
            log.bug(error, "reading the metrics")  # Raising would take the host's own metrics down too.
        return [family(m, self._database_id, [((), 0)]) for m in catalogue() if m.name == DATABASE_UP]


class ServedCollector(Collector):
    """The collector of ``memobs serve``, which shares its run of the checks with the overview page."""

    def __init__(self, db: str, config: Config, checks: RecentChecks) -> None:
        super().__init__(db, config)
        self._checks = checks


def read_families(db: Database, config: Config, judged: CheckRun | None = None) -> list[Family]:
    with db.reading():
        snapshot = Snapshot(db, config, clock.now())
        if judged is not None:
            snapshot.checks, snapshot.judged_at = judged
        return [family(metric, db.id, metric.read(snapshot)) for metric in catalogue()]


def family(metric: Metric, database_id: str, samples: Samples) -> Family:
    labels = [DATABASE_LABEL, *metric.labels]
    if metric.kind == "histogram":
        histograms = HistogramMetricFamily(metric.name, metric.help, labels=labels)
        for values, value in samples:
            if isinstance(value, Histogram):
                buckets = [(floatToGoString(le), count) for le, count in value.cumulative()]  # type: ignore[no-untyped-call]
                histograms.add_metric([database_id, *values], buckets, value.sum)
        return histograms
    kind = CounterMetricFamily if metric.kind == "counter" else GaugeMetricFamily
    numbers = kind(metric.name, metric.help, labels=labels)
    for values, value in samples:
        if isinstance(value, int | float):
            numbers.add_metric([database_id, *values], value)
    return numbers


def exposition(families: list[Family]) -> bytes:
    return generate_latest(registry_of(families))


def registry_of(families: list[Family]) -> CollectorRegistry:
    class Fixed(BaseCollector):
        def collect(self) -> list[Family]:
            return families

    registry = CollectorRegistry()
    registry.register(Fixed())
    return registry
