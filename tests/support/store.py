"""Reading back what a test recorded."""

import memobs
from memobs.core.settings import Settings
from memobs.export.prometheus import read_families
from memobs.files import config_file
from memobs.store import Writer, open_database
from memobs.store.read import history, rollups
from memobs.store.read.rollups import Sums


class Store:
    def __init__(self, location):
        self.location = location
        self._db = None

    @property
    def db(self):
        """An open connection, after everything recorded so far has been stored."""
        memobs.flush(timeout=120)
        self._db = self._db or open_database(self.location, create=True)
        Writer(self._db, Settings().max_hits).drain()
        return self._db

    @property
    def traces(self):
        return history.traces(self.db)

    @property
    def decisions(self):
        return history.decisions(self.db)

    @property
    def outcomes(self):
        return history.outcomes(self.db)

    @property
    def entries(self):
        return history.entries(self.db)

    @property
    def live(self):
        """Recall counts of the live entries, by owner and id."""
        return {(entry.owner, entry.id): entry.recall_count for entry in self.entries if entry.live}

    def totals(self, system="default"):
        return rollups.totals(self.db).get(system, Sums())

    def metric(self, name, **labels):
        """The sum of the samples with this name and these labels, or None if there is none."""
        values = [
            sample.value
            for family in read_families(self.db, config_file.Config())
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    def close(self):
        if self._db is not None:
            self._db.close()
            self._db = None
