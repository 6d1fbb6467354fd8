"""What the writers need in order to count every event once."""

from __future__ import annotations

from memobs.store.tables.base import Table, integer, moment, text


class State(Table, table=True):
    """The database's one row about itself."""

    __tablename__ = "memobs_state"

    database_id: str = text("Random; the db label of every metric", primary_key=True)
    hash_key: str = text("The key of every hash, in hex")
    revision: int = integer("Raised by each change to entries, so that a writer knows if its cache holds")
    last_entry: int = integer("The highest memory_entries.pk ever given")
    last_version: int = integer("The highest memory_versions.pk ever given")


class WriterReceipt(Table, table=True):
    """The last batch that one process stored, so that a retry is not stored twice."""

    __tablename__ = "writer_receipts"

    writer: str = text("Random, per process", primary_key=True)
    batch: int = integer("The batch's number")
    stored_at: int = moment("When it was stored")
    lag: int = integer("Microseconds for which it had waited")


class SeenEvent(Table, table=True):
    """An id that an event was imported or recorded with. It outlives the event's row."""

    __tablename__ = "seen_events"
    __table_args__ = ({"sqlite_with_rowid": False},)

    fingerprint: str = text("A keyed hash of the event's type, system and id", primary_key=True)
