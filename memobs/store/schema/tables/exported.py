"""What has been sent to a collector."""

from __future__ import annotations

from memobs.store.schema.tables.base import Table, text


class ExportedRun(Table, table=True):
    """A golden run that has been sent as evaluation events, so that no other process sends it."""

    __tablename__ = "exported_runs"

    run_id: str = text("golden_runs.run_id", primary_key=True)
