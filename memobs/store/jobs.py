"""Taking turns at scheduled jobs, so that several agents on one database run each job once."""

from __future__ import annotations

from memobs.store.database import Database


def claim(db: Database, name: str, now: int, every: int, lease: int) -> bool:
    """Take the job if it is due and nobody is running it."""
    with db.writing():
        return bool(
            db.execute(
                "INSERT INTO scheduled_jobs (name, started_at, held_until) VALUES (?, ?, ?) "
                "ON CONFLICT (name) DO UPDATE "
                "SET started_at = excluded.started_at, held_until = excluded.held_until "
                "WHERE scheduled_jobs.started_at <= ? AND scheduled_jobs.held_until <= ?",
                [name, now, now + lease, now - every, now],
            )
        )


def hold(db: Database, name: str, until: int) -> None:
    with db.writing():
        db.execute("UPDATE scheduled_jobs SET held_until = ? WHERE name = ?", [until, name])


def finish(db: Database, name: str, now: int, succeeded: bool) -> None:
    with db.writing():
        db.execute("UPDATE scheduled_jobs SET held_until = ? WHERE name = ?", [now, name])
        if succeeded:
            db.execute("UPDATE scheduled_jobs SET succeeded_at = ? WHERE name = ?", [now, name])


def last_successes(db: Database) -> dict[str, int]:
    return dict(db.query("SELECT name, coalesce(succeeded_at, 0) FROM scheduled_jobs ORDER BY name"))
