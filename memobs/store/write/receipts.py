"""Storing nothing twice: each batch leaves a receipt, and each event with an id of its own a fingerprint."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from memobs.core import clock
from memobs.records.types import Record
from memobs.store.engines.database import Database, replacing

_COLUMNS = ("writer", "batch", "stored_at", "lag")


class Receipt(NamedTuple):
    """Names a batch, so that retrying one whose commit went unconfirmed stores nothing."""

    writer: str
    batch: int
    waiting_since: int


def has_stored(db: Database, receipt: Receipt) -> bool:
    return bool(db.query("SELECT 1 FROM writer_receipts WHERE writer = ? AND batch >= ?", receipt[:2]))


def accept(db: Database, receipt: Receipt) -> bool:
    """Note a batch. False if it, or a later one of its writer's, has been stored."""
    now = clock.now()
    return bool(
        db.execute(
            f"INSERT INTO writer_receipts ({', '.join(_COLUMNS)}) VALUES (?, ?, ?, ?) "
            f"{replacing(['writer'], _COLUMNS)} WHERE writer_receipts.batch < excluded.batch",
            [receipt.writer, receipt.batch, now, max(0, now - receipt.waiting_since)],
        )
    )


def unseen(db: Database, records: Sequence[Record]) -> list[Record]:
    """Note the records' fingerprints, and give the records that are new, in order of time."""
    offered = {record.stamp.fingerprint for record in records if record.stamp.fingerprint}
    new, fresh = db.insert_new("seen_events", "fingerprint", offered), []
    for record in records:
        if not (fingerprint := record.stamp.fingerprint):
            fresh.append(record)
        elif fingerprint in new:
            fresh.append(record)
            new.remove(fingerprint)
    return sorted(fresh, key=lambda record: record.stamp[:2])


def last_write(db: Database) -> tuple[int, int] | None:
    """When any process last stored a batch, and for how many microseconds that batch had waited."""
    rows = db.query(
        "SELECT stored_at, lag FROM writer_receipts WHERE stored_at <= ? ORDER BY stored_at DESC LIMIT 1",
        [clock.now() + clock.SKEW],
    )
    return (rows[0][0], rows[0][1]) if rows else None


def forget_old_writers(db: Database) -> None:
    """Delete receipts that are over a month old. Every process leaves one, and none retries for so long."""
    newest = "SELECT max(stored_at) FROM writer_receipts"
    with db.writing():
        db.execute(f"DELETE FROM writer_receipts WHERE stored_at < ({newest}) - ?", [30 * clock.DAY])


class _UndoError(Exception):
    pass


def try_writing(db: Database) -> None:
    """Raises `StoreError` if a writer could not store a batch now."""
    with suppress(_UndoError), db.writing():
        db.execute("UPDATE memobs_state SET revision = revision + 1")
        raise _UndoError
