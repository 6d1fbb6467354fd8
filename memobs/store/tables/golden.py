"""Runs of golden sets."""

from __future__ import annotations

from sqlalchemy import Index

from memobs.store.tables.base import Table, flag, integer, moment, real, text


class GoldenRun(Table, table=True):
    """One run of one set."""

    __tablename__ = "golden_runs"
    __table_args__ = (Index("golden_runs_by_set", "system", "set_name", "finished_at"),)

    run_id: str = text("Random", primary_key=True)
    system: str = text("The memory system")
    set_name: str = text("The golden set")
    finished_at: int = moment("When the run ended")
    k: int = integer("How many results of each case were scored")
    cases: int = integer("Cases run")
    scored: int = integer("Cases in the means: those that expect something and did not fail")
    errors: int = integer("Cases whose target raised or timed out")
    hit_rate: float | None = real("The share of scored cases that returned an expected memory")
    precision: float | None = real("The mean of relevant over returned")


class GoldenResult(Table, table=True):
    """One case in one run."""

    __tablename__ = "golden_results"

    run_id: str = text("golden_runs.run_id", primary_key=True)
    case_id: str = text("The case", primary_key=True)
    owner: str | None = text("Whose memory was searched")
    query: str | None = text("What was searched for")
    hit: bool | None = flag("Whether an expected memory came back")
