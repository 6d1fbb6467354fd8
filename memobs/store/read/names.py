"""Turning a name that someone typed into the one that it is stored under."""

from __future__ import annotations

from memobs.core.events import DEFAULT_SYSTEM
from memobs.core.settings import Settings
from memobs.records.scrubber import Scrubber
from memobs.store.engines.database import Database
from memobs.store.read import rollups
from memobs.store.schema.measures import NO_SYSTEM


def stored_name(db: Database, name: str | None) -> str | None:
    return Scrubber(Settings(), db.hash_key).name(name) if name else None


def system_meant(db: Database | None, name: str | None) -> str:
    """The system that a command means. With no *name*, it is the only one that has traffic."""
    if name or db is None:
        return name or DEFAULT_SYSTEM
    recorded = rollups.totals(db).keys() - {NO_SYSTEM}
    return recorded.pop() if len(recorded) == 1 else DEFAULT_SYSTEM
