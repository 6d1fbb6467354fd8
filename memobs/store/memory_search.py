"""Listing and searching entries."""

from __future__ import annotations

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from memobs.store import memories
from memobs.store.database import Database
from memobs.store.memories import Memory
from memobs.store.needle import Needle
from memobs.store.sql import Sql


class View(StrEnum):
    NEWEST = "newest"
    MOST_USED = "most-used"
    NEVER_USED = "never-used"
    DUPLICATED = "duplicated"
    REMOVED = "removed"


_LIVE = "e.removed_at IS NULL"
_SAME = "c.owner = e.owner AND c.system = e.system AND c.gist = e.gist AND c.removed_at IS NULL"
_COPIES = f"(SELECT count(*) FROM memory_entries c WHERE {_SAME} AND c.pk <> e.pk)"
_LATEST_COPIES = (
    "e.pk IN (SELECT max(pk) FROM memory_entries WHERE removed_at IS NULL AND gist IS NOT NULL "
    "GROUP BY owner, system, gist HAVING count(*) > 1)"
)
_VIEWS = {
    View.NEWEST: (_LIVE, "e.live_since DESC"),
    View.MOST_USED: (f"{_LIVE} AND e.recall_count > 0", "e.recall_count DESC"),
    View.NEVER_USED: (f"{_LIVE} AND e.recall_count = 0", "e.live_since"),
    View.DUPLICATED: (_LATEST_COPIES, f"{_COPIES} DESC"),
    View.REMOVED: ("e.removed_at IS NOT NULL", "e.removed_at DESC"),
}
_FIRST_PAGE = 200


class MemoryFilter(NamedTuple):
    """Names are as they are stored."""

    view: View = View.NEWEST
    owner: str | None = None
    system: str | None = None
    text: Needle | None = None


class Listed(NamedTuple):
    memory: Memory
    copies: int
    """The owner's other live entries that say the same."""


def search(db: Database, wanted: MemoryFilter) -> Iterator[Listed]:
    """Lazily, so take as many as are needed, inside one `Database.reading`."""
    (condition, order), needle = _VIEWS[wanted.view], wanted.text
    where = Sql.all(
        [
            Sql(condition),
            Sql.given("e.owner = ?", wanted.owner),
            Sql.given("e.system = ?", wanted.system),
            needle.may_be_in(db, "v.content") if needle else None,
        ]
    )
    size, offset = _FIRST_PAGE, 0
    while True:
        page = memories.select(db, where, f"{order}, e.pk DESC", size, offset)
        for memory in page:
            if not needle or needle.found_in(memory.text):
                yield Listed(
                    memory,
                    db.value(f"SELECT {_COPIES} FROM memory_entries e WHERE pk = ?", [memory.entry.pk]),
                )
        if len(page) < size:
            return
        size, offset = 8 * size, offset + size  # Each page sorts the table again, so there must be few.
