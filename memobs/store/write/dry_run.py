"""Trying a write without keeping it."""

from __future__ import annotations

from contextlib import suppress

from memobs.store.engines.database import Database


class _UndoError(Exception):
    pass


def try_writing(db: Database) -> None:
    """Raises `StoreError` if a writer could not store a batch now."""
    with suppress(_UndoError), db.writing():
        db.execute("UPDATE memobs_state SET revision = revision + 1")
        raise _UndoError
