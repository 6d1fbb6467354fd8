"""Turning a name that someone typed into the one that it is stored under."""

from __future__ import annotations

from memobs.settings import Settings
from memobs.store.database import Database
from memobs.store.scrubber import Scrubber


def stored_name(db: Database, name: str | None) -> str | None:
    return Scrubber(Settings(), db.hash_key).name(name) if name else None
