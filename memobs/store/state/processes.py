"""The processes that are recording, and those that ended without storing their buffers."""

from __future__ import annotations

from memobs.core import clock
from memobs.core.presence import Presence, has_died
from memobs.store.engines.database import Database, replacing

REMEMBERED_FOR = 7 * clock.DAY

_COLUMNS = ("id", "host", "pid", "seen_at")


def note(db: Database, presence: Presence) -> None:
    now = clock.now()
    with db.writing(alone=False):
        if presence.running:
            db.insert("running_processes", _COLUMNS, [(*presence[:3], now)], replacing(["id"], _COLUMNS))
        else:
            db.execute("DELETE FROM running_processes WHERE id = ?", [presence.id])


def unclean_exits(db: Database, now: int) -> list[int]:
    """When each process that was killed or frozen lately was last heard from."""
    rows = db.query(
        "SELECT host, pid, seen_at FROM running_processes WHERE seen_at > ?", [now - REMEMBERED_FOR]
    )
    return sorted(seen_at for host, pid, seen_at in rows if has_died(host, pid, now - seen_at))


def forget_old(db: Database) -> None:
    db.execute("DELETE FROM running_processes WHERE seen_at < ?", [clock.now() - REMEMBERED_FOR])
