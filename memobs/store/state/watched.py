"""What is kept of a system whose files are watched."""

from __future__ import annotations

from typing import Any

from memobs.store.engines.database import Database
from memobs.store.read import rollups
from memobs.store.schema.measures import Measure
from memobs.store.write.tally import Tally


def live_entries(db: Database, system: str, owner: str) -> list[Any]:
    """Give the id, the digest and the text of each, oldest first."""
    return db.query(
        "SELECT e.id, e.digest, v.content "
        "FROM memory_entries e LEFT JOIN memory_versions v ON v.pk = e.version "
        "WHERE e.owner = ? AND e.system = ? AND e.removed_at IS NULL ORDER BY e.pk",
        [owner, system],
    )


def note(db: Database, system: str, at: int, unreachable: int, files_gutted: int) -> None:
    with db.writing():
        tally = Tally(db)
        totals = rollups.totals(db)[tally.label("system", system)]
        levels = {Measure.UNREACHABLE: unreachable, Measure.ONLY_WATCHED: not totals.of(Measure.TRACES)}
        for measure, level in levels.items():
            tally.add(system, measure, at, "", level - totals.of(measure))
        if files_gutted:
            tally.add(system, Measure.TEXT_LOSS, at, "file\tmost", files_gutted)
        tally.save()


def last_written(db: Database, system: str, owner: str) -> int | None:
    """When the newest of the owner's live entries was first seen. None if there is none."""
    live = "memory_entries WHERE system = ? AND owner = ? AND removed_at IS NULL"
    newest: int | None = db.value(f"SELECT max(live_since) FROM {live}", [system, owner])
    return newest
