"""Leases on scheduled jobs, so that several replicas of ``memobs serve`` run each job once."""

from __future__ import annotations

from memobs.core.clock import SKEW
from memobs.store.engines.database import Database
from memobs.store.write.erasure_filter import Aliases

_HOLD = "UPDATE scheduled_jobs SET held_until = ? WHERE name = ? AND started_at = ?"


def job_name(db: Database, name: str) -> str:
    """A job's name, or its alias if it names an erased owner."""
    aliases = Aliases(db)
    return (
        f"{name.partition(':')[0]}:{aliases.of('job', name)}" if aliases.remembered("job", [name]) else name
    )


def claim(db: Database, name: str, now: int, every: int, lease: int) -> bool:
    """Take the job if nobody is running it, and it is due or its last run was abandoned.

    A run that is dated in the future was made by a clock that has since been set back, and holds up nothing.
    """
    with db.writing():
        return bool(
            db.execute(
                "INSERT INTO scheduled_jobs (name, started_at, held_until) VALUES (?, ?, ?) "
                "ON CONFLICT (name) DO UPDATE "
                "SET started_at = excluded.started_at, held_until = excluded.held_until "
                "WHERE scheduled_jobs.started_at > ? OR scheduled_jobs.held_until NOT BETWEEN ? AND ? "
                "AND (scheduled_jobs.started_at <= ? OR scheduled_jobs.held_until > 0)",
                [name, now, now + lease, now + SKEW, now + 1, now + lease + SKEW, now - every],
            )
        )


def hold(db: Database, name: str, started: int, until: int) -> None:
    """Move the end of the lease that was claimed at *started*, unless another replica has taken over."""
    with db.writing():
        db.execute(_HOLD, [until, name, started])


def finish(db: Database, name: str, started: int, now: int, succeeded: bool) -> None:
    with db.writing():
        db.execute(_HOLD, [0, name, started])
        if succeeded:
            db.execute("UPDATE scheduled_jobs SET succeeded_at = ? WHERE name = ?", [now, name])


def last_successes(db: Database) -> dict[str, int]:
    return dict(db.query("SELECT name, coalesce(succeeded_at, 0) FROM scheduled_jobs ORDER BY name"))
