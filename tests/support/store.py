"""Sending events to a store, and reading back what it holds.

The three functions at the end are all that the store's tests know of the inside of the write path.
"""

from contextlib import contextmanager
from pathlib import Path
from threading import current_thread, main_thread
from unittest import mock

import memobs
from memobs import analysis
from memobs.core.settings import Settings
from memobs.export.prometheus import read_families
from memobs.files import config_file
from memobs.store import Writer, open_database
from memobs.store.read import history, rollups
from memobs.store.read.rollups import Sums
from memobs.store.write.batch import Batch
from tests.support.agent import body_of, post
from tests.support.archive import command


class Store:
    def __init__(self, location):
        self.location = location
        self._db = None

    @property
    def db(self):
        """An open connection, after everything recorded so far has been stored."""
        memobs.flush(timeout=120)
        self._db = self._db or open_database(self.location, create=True)
        fold_pending(self._db)
        return self._db

    def load(self, *lines):
        """Store lines with ``memobs import``."""
        Path("lines.jsonl").write_bytes(body_of(*lines))
        command("import", "lines.jsonl", "--db", self.location)

    def sql(self, query, *parameters):
        """The rows of a query on the views, as tuples."""
        assert self.db
        return [tuple(row.values()) for row in analysis.sql(query, parameters, db=self.location)]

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


def send(agent, *lines, **headers):
    """Post lines that must all be good, and give how many were new."""
    reply = post(agent, body_of(*lines), **headers)
    assert reply.status_code == 200, reply.text
    assert not reply.json()["bad"]
    return reply.json()["stored"]


def fold_pending(db):
    Writer(db, Settings().max_hits).drain()


def folding_held_back():
    """In this block, agents in this process accept events and do not fold them. `Store.db` still does."""
    fold = Writer.fold_inbox
    return mock.patch.object(Writer, "fold_inbox", lambda w: current_thread() is main_thread() and fold(w))


@contextmanager
def bug_in_recalls_of(owner):
    """In this block, storing a recall of this owner raises `ZeroDivisionError`."""
    add = Batch._add_trace
    with mock.patch.object(Batch, "_add_trace", lambda b, t: 1 / 0 if t.stamp.owner == owner else add(b, t)):
        yield
