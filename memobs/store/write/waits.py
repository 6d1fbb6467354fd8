"""The backlog: events that wait in the inbox to be folded, or in the tables to be sent to ClickHouse."""

from __future__ import annotations

from memobs.core import clock
from memobs.core.clock import HOUR, MINUTE, hour_of
from memobs.store.engines.database import Database
from memobs.store.schema.measures import NO_SYSTEM, Measure
from memobs.store.schema.rows import EVENT_TABLES
from memobs.store.write.tally import Tally

INBOX, CLICKHOUSE = "inbox", "clickhouse"
TOO_LONG = 10 * MINUTE


def sizes(db: Database) -> dict[str, int]:
    """For each stage, how many events are waiting."""
    tables = EVENT_TABLES if db.query("SELECT 1 FROM event_store") else ()
    return {
        INBOX: int(db.value("SELECT sum(events) FROM inbox") or 0),
        CLICKHOUSE: sum(db.value(f"SELECT count(*) FROM {table}") for table in tables),
    }


def began(db: Database) -> dict[str, int]:
    """For each stage at which events are waiting, when the oldest began to."""
    found = {INBOX: db.value("SELECT min(received_at) FROM inbox"), CLICKHOUSE: waiting_since(db)}
    return {stage: since for stage, since in found.items() if since is not None}


def waiting_since(db: Database) -> int | None:
    """When the oldest event that is due to go to ClickHouse began to wait."""
    if (caught_up_at := db.value("SELECT caught_up_at FROM event_store")) is None:
        return None
    oldest = [db.value(f"SELECT occurred_at FROM {table} ORDER BY pk LIMIT 1") for table in EVENT_TABLES]
    times = [at for at in oldest if at is not None]
    return int(max(caught_up_at, min(times))) if times else None  # An event may be recorded long afterwards.


def is_long(since: int | None) -> bool:
    return since is not None and clock.now() - since > TOO_LONG


def note(db: Database, stage: str, since: int) -> None:
    """Inside a write, mark the hours in which a wait that is ending was too long."""
    if is_long(since):
        tally, now = Tally(db), clock.now()
        for hour in range(hour_of(max(since + TOO_LONG, now - 1_000 * HOUR)), now + 1, HOUR):
            tally.add(NO_SYSTEM, Measure.LONG_WAITS, hour, stage)
        tally.save()
