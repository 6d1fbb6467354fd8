"""The entries that some writes added, changed or removed, with the text that each had before."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from memobs.core.tags import Tags
from memobs.store.engines.conditions import Sql
from memobs.store.engines.database import Database
from memobs.store.read import archived, history
from memobs.store.schema.entry import COLUMNS, Entry
from memobs.store.schema.rows import StoredDecision
from memobs.store.write.erasure_filter import PLACEHOLDER

_TEXT = "(SELECT content FROM memory_versions WHERE pk = e.version)"


class ChangedEntry(NamedTuple):
    entry: Entry
    writes: list[StoredDecision]
    """Those that changed it, oldest first. One that names another entry replaced this one."""
    text: str | None
    """Its latest text."""
    earlier_text: str | None


def changed_by(db: Database, system: str | None, start: int, end: int, tags: Tags) -> list[ChangedEntry]:
    """Find what the live and the archived writes from *start* up to *end* changed, in order of time."""
    wanted = Sql.all(
        [Sql("status = 'ok' AND op <> 'NOOP'"), Sql.given("system = ?", system), Sql.tagged(tags)]
    )
    during = "{0} >= ? AND {0} < ?".format
    old, live = (
        Sql.all([wanted, Sql(during(at), start, end)]) for at in ("epoch_us(occurred_at)", "occurred_at")
    )
    writes = history.in_order(
        archived.decisions(db, old.text, old.parameters) + history.decisions(db, live, ())
    )
    retired = [(place, w.system, id, w.owner or "") for place, w in enumerate(writes) for id in w.replaces]
    join = "CROSS JOIN memory_entries WHERE system = k1 AND id = k2 AND owner IN (k3, '')"
    touched = {(place, write.entry) for place, write in enumerate(writes) if write.entry}
    by_entry = defaultdict(list)
    for place, pk in sorted(touched.union(map(tuple, db.select_for(retired, ["k0", "pk"], join)))):
        by_entry[pk].append(writes[place])

    # The text before is the one that a write last took the place of, or else the one that it has still.
    earlier = (
        "(SELECT content FROM memory_versions WHERE entry = k0 AND digest <> 0 AND seen_at <= k1 "
        "AND coalesce(superseded_at, k1) >= k1 ORDER BY superseded_at IS NULL, superseded_at, pk DESC "
        "LIMIT 1)"
    )
    keys = [(pk, theirs[0].occurred_at) for pk, theirs in by_entry.items()]
    columns = [_TEXT, earlier, *(f"e.{name}" for name in COLUMNS)]
    found = []
    for text, before, *row in db.select_for(keys, columns, "CROSS JOIN memory_entries e WHERE e.pk = k0"):
        entry = Entry(*row)
        first = by_entry[entry.pk][0]
        if first.entry == entry.pk and first.op != "DELETE" and before == first.text_after:
            before = None
        stated = first.text_before if first.entry == entry.pk and first.op != "ADD" else None
        if not entry.id.startswith(PLACEHOLDER):
            found.append(ChangedEntry(entry, by_entry[entry.pk], text, stated or before))
    return sorted(found, key=lambda each: (each.writes[0].occurred_at, each.entry.pk))
