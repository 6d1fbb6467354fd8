"""Following an owner's bulk delete, to see whether it left entries behind."""

from __future__ import annotations

from collections.abc import Iterable

from memobs.core.clock import DAY, MINUTE
from memobs.records.types import Stamp
from memobs.store.engines.database import Database
from memobs.store.schema.measures import Measure
from memobs.store.write.counts.activity import Activities, Activity
from memobs.store.write.tally import Tally

FOLLOWED_FOR = 14 * DAY
_SETTLES_IN = 10 * MINUTE
"""Deletes this close together are one run, and a store may take this long to carry one out."""
_MANY, _PAGE_SIZE = 20, 50


class BulkDeletes:
    def __init__(self, db: Database, tally: Tally, activities: Activities) -> None:
        self._db, self._tally, self._activities = db, tally, activities

    def deleted(self, owner: Activity, at: int, named: bool) -> None:
        """Note one decision of a bulk delete, which has *named* its entry or has given no ids."""
        if owner.deleted_at is None or abs(at - owner.deleted_at) > _SETTLES_IN:
            self._tally.add(owner.system, Measure.BULK_DELETES, at, "owner" if owner.owner else "everyone")
            owner.deleted_count = int(named)
        elif owner.deleted_count:
            owner.deleted_count = owner.deleted_count + 1 if named else 0
        owner.deleted_at = max(at, owner.deleted_at or at)

    def recalled(self, owner: Activity, at: int, entries: Iterable[int]) -> None:
        """Look at the entries that a search found. They must have been saved."""
        keys = [(pk, owner.owner, owner.deleted_at) for pk in entries]
        older = "(live_since < k2 OR written_at < k2)"
        theirs = f"pk = k0 AND owner = k1 AND coalesce(scope, 'user') = 'user' AND {older}"
        old = len(self._db.select_for(keys, ["k0"], f"CROSS JOIN memory_entries WHERE {theirs}"))
        if old and self._meant_all(owner, self._remaining(owner)):
            self._tally.add(owner.system, Measure.LEFT_BEHIND, at, "recalled", old)

    def listed(self, stamp: Stamp) -> None:
        """Look at what a complete listing has shown. The entries and the activities must have been saved."""
        source = "owner_activity WHERE deleted_at > ? AND system || '' = ? AND ? IN ('', owner)"
        for (name,) in self._db.select(
            ["owner"], source, [stamp.at - FOLLOWED_FOR, stamp.system, stamp.owner or ""]
        ):
            owner = self._activities.of(name, stamp.system, stamp.at)
            if is_due(owner, stamp.at) and (left := self._remaining(owner)) and self._meant_all(owner, left):
                self._tally.add(owner.system, Measure.LEFT_BEHIND, stamp.at, "listed", left)

    def _meant_all(self, owner: Activity, remaining: int) -> bool:
        """Whether the delete was meant to take everything. If not, it is followed no further.

        It was if it gave no ids, stopped at a round number such as 100, or took most of the entries.
        """
        count = owner.deleted_count or 0
        meant = count % _PAGE_SIZE == 0 or count >= max(_MANY, remaining)
        if not meant:
            owner.deleted_at = owner.deleted_count = None
        return meant

    def _remaining(self, owner: Activity) -> int:
        query = (
            "SELECT count(*) FROM memory_entries WHERE owner = ? AND system = ? AND removed_at IS NULL "
            "AND coalesce(scope, 'user') = 'user' AND (live_since < ? OR written_at < ?)"
        )
        return int(self._db.value(query, [owner.owner, owner.system, owner.deleted_at, owner.deleted_at]))


def is_due(owner: Activity, at: int) -> bool:
    return owner.deleted_at is not None and _SETTLES_IN < at - owner.deleted_at < FOLLOWED_FOR
