"""Deploys, and any other change that someone marks."""

from __future__ import annotations

from typing import NamedTuple

from memobs.store.engines.database import Database


class Deploy(NamedTuple):
    at: int
    system: str
    """Empty if it concerns every system."""
    name: str


def add(db: Database, deploy: Deploy) -> None:
    with db.writing():
        db.insert("deploy_marks", ("marked_at", "system", "name"), [deploy], "ON CONFLICT DO NOTHING")


def deploys(db: Database, system: str | None, start: int, end: int, limit: int = 200) -> list[Deploy]:
    """The last *limit* deploy marks from *start* up to *end*, of *system* or of all, oldest first."""
    concerning, parameters = ("", []) if system is None else ("AND system IN ('', ?)", [system])
    rows = db.query(
        "SELECT marked_at, system, name FROM deploy_marks WHERE marked_at >= ? AND marked_at < ? "
        f"{concerning} ORDER BY marked_at DESC, system, name LIMIT ?",
        [start, end, *parameters, limit],
    )
    return [Deploy(*row) for row in reversed(rows)]
