"""The queries that golden runs and task runs share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Generic, NamedTuple, TypeVar

from memobs.store.engines.database import Database, Row, replacing
from memobs.store.write.erasure_filter import erased_among
from memobs.store.write.tally import OVERFLOW, Tally

MAX_NAMES = 64
"""How many values the ``set`` label may take, and the ``suite`` label. Later ones share `OVERFLOW`."""

Run = TypeVar("Run", bound=NamedTuple)
Result = TypeVar("Result", bound=NamedTuple)


@dataclass(frozen=True)
class RunTables(Generic[Run, Result]):
    """The tables ``{kind}_runs`` and ``{kind}_results``. A result's first field is its id within the run."""

    kind: str
    run_type: type[Run]
    result_type: type[Result]
    name: str
    """The column that names what was run."""
    flags: Sequence[str]
    """The boolean columns of a result, which SQLite gives as 0 and 1."""

    def put_run(self, db: Database, run: Run) -> Run:
        """Inside a transaction, store a run, and give it back with the labels that it was stored under."""
        fields, tally = run._asdict(), Tally(db)
        names = {name for (name,) in db.query(f"SELECT DISTINCT {self.name} FROM {self.kind}_runs")}
        if fields[self.name] not in names and len(names) >= MAX_NAMES:
            run = run._replace(**{self.name: OVERFLOW})
        run = run._replace(system=tally.label("system", fields["system"]))
        tally.save()
        db.insert(f"{self.kind}_runs", run._fields, [run], replacing(["run_id"], run._fields))
        return run

    def put_results(self, db: Database, run_id: str, results: Sequence[Result]) -> None:
        """Inside a transaction, store or overwrite results. Those of an erased owner are left out."""
        columns = ("run_id", *self.result_type._fields)
        rows, owner = [(run_id, *result) for result in results], columns.index("owner")
        erased = erased_among(db, (row[owner] for row in rows))
        kept = [row for row in rows if row[owner] not in erased]
        db.insert(f"{self.kind}_results", columns, kept, replacing(columns[:2], columns))

    def where(self, db: Database, clause: str, parameters: Row) -> list[Run]:
        query = f"SELECT {', '.join(self.run_type._fields)} FROM {self.kind}_runs WHERE {clause}"
        return list(map(self.run_type._make, db.query(query, parameters)))

    def first(self, db: Database, clause: str, parameters: Row) -> Run | None:
        return next(iter(self.where(db, f"{clause} LIMIT 1", parameters)), None)

    def find(self, db: Database, run_id: str) -> Run | None:
        return self.first(db, "run_id = ?", [run_id])

    def between(self, db: Database, system: str, start: int, end: int) -> list[Run]:
        """A system's runs that finished from *start* up to *end*, oldest first."""
        clause = "system = ? AND finished_at >= ? AND finished_at < ? ORDER BY finished_at, run_id"
        return self.where(db, clause, [system, start, end])

    def latest(self, db: Database, condition: str, parameters: Row = ()) -> list[Run]:
        """For each system and name, the newest run that meets *condition*."""
        key = f"system, {self.name}"
        newest = f"SELECT {key}, max(finished_at) FROM {self.kind}_runs WHERE {condition} GROUP BY {key}"
        runs = self.where(db, f"({key}, finished_at) IN ({newest}) ORDER BY {key}, run_id", parameters)
        # Of runs that finished at the same instant, the last by id is kept.
        return list({attrgetter("system", self.name)(run): run for run in runs}.values())

    def results(self, db: Database, run_id: str) -> list[Result]:
        columns = self.result_type._fields
        query = f"SELECT {', '.join(columns)} FROM {self.kind}_results WHERE run_id = ? ORDER BY {columns[0]}"
        return [
            result._replace(
                **{f: bool(value) for f in self.flags if (value := getattr(result, f)) is not None}
            )
            for result in map(self.result_type._make, db.query(query, [run_id]))
        ]
