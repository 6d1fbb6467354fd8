"""Unpacking the hits of stored traces."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from memobs.store.engines.database import Database
from memobs.store.schema.rows import (
    HitFlag,
    StoredHit,
    StoredTrace,
)


def unpack_traces(db: Database, rows: Sequence[dict[str, Any]]) -> list[StoredTrace]:
    packed = [json.loads(row["hits"]) for row in rows]
    wanted = list({(hit[0],) for hits in packed for hit in hits if hit[0] is not None})
    join = "CROSS JOIN memory_versions v CROSS JOIN memory_entries e WHERE v.pk = k0 AND e.pk = v.entry"
    known = {
        pk: rest
        for pk, *rest in db.select_for(wanted, ["v.pk", "e.id", "e.owner", "v.content", "e.pk"], join)
    }

    def unpack(rank: int, version: int, score: float | None, tokens: int | None, marks: int) -> StoredHit:
        id, owner, text, entry = known.get(version, (None,) * 4)
        injected, stale, foreign = (mark in HitFlag(marks) for mark in HitFlag)
        return StoredHit(rank, id, owner or None, text, score, tokens, injected, stale, foreign, entry)

    return [
        StoredTrace(**row)._replace(hits=[unpack(rank, *hit) for rank, hit in enumerate(hits, 1)])
        for row, hits in zip(rows, packed, strict=True)
    ]
