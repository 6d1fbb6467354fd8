"""The schedule that replicas of ``memobs serve`` share."""

from __future__ import annotations

from memobs.store.schema.tables.base import Table, moment, text


class ScheduledJob(Table, table=True):
    """When one job last ran, on whichever replica."""

    __tablename__ = "scheduled_jobs"

    name: str = text("The job", primary_key=True)
    started_at: int = moment("When it last began")
    held_until: int = moment("0 if that run has ended, or else until when it keeps other replicas out")
    succeeded_at: int | None = moment("When it last ended well")
