"""What the database does for the hits of a batch, in sets: recognising them, and counting their recalls."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TypeAlias

from memobs.core.clock import DAY, HOUR, SECOND
from memobs.records.prepare import Description
from memobs.records.types import KnownHit
from memobs.store.engines.database import Database
from memobs.store.schema.entry import UNHELD, UNLISTED
from memobs.store.schema.measures import AGE_BUCKETS, MATURITY, Measure, Vanishing
from memobs.store.write.tally import Tally

Recalled: TypeAlias = tuple[int, int, int, int, int]
"""A hit's number, its entry, its version and its time; and when its text was written, or 0."""

MAX_PASSES = 10
"""An entry that is passed over this often, and has never been injected, counts as left out for good."""

_NEVER = 2**62
_as_known = partial(tuple.__new__, KnownHit)


def known_among(db: Database, counter: str, with_content: bool, hits: list[Description]) -> list[KnownHit]:
    """Pick the hits that match their entries in all that they say. It takes no lock."""
    if db.query(
        "SELECT 1 FROM label_values WHERE label = 'counter' AND name NOT IN ('reported', ?)", [counter]
    ):
        return []  # Another counter may have made the stored counts of tokens.
    # A text with a secret is always read again, since the rules for that may have changed.
    join = f"""
        CROSS JOIN memory_entries e CROSS JOIN memory_versions v
        WHERE e.system = k1 AND e.owner = k2 AND e.id = k3 AND v.pk = e.version
        AND e.confirmed AND NOT e.secret AND k4 IN (0, e.digest)
        AND (k5 IS NULL OR e.scope IS NOT NULL) AND (k6 IS NULL OR e.kind IS NOT NULL)
        AND k7 IN (0, e.written_at) AND k8 >= e.live_since {"AND v.content IS NOT NULL" * with_content}
    """
    columns = [
        "k0",
        "e.pk",
        "v.pk",
        "k3",
        "CASE WHEN k4 <> 0 THEN v.tokens END",
        "k4",
        "coalesce(e.written_at, 0)",
    ]
    return list(map(_as_known, db.select_for(hits, columns, join)))


def count_ages(db: Database, tally: Tally, hits: Sequence[Recalled]) -> list[int]:
    """Count the ages of the hits that have a date, and give the numbers of those that were stale."""
    superseded = (
        "k2 <> coalesce(e.version, 0) AND (SELECT superseded_at FROM memory_versions WHERE pk = k2) < k3"
    )
    meant = (
        f"e.removal NOT IN ('{UNLISTED}', '{UNHELD}') "
        f"OR e.vanished_as IN ('{Vanishing.ERASED}', '{Vanishing.CLEANED}')"
    )
    buckets = " ".join(f"WHEN k3 - k4 <= {bound * SECOND} THEN '{bound}'" for bound in AGE_BUCKETS)
    stale = []
    for system, hour, bucket, number, count, seconds in db.query_for(
        hits,
        f"""
        SELECT e.system, k3 / {HOUR}, CASE WHEN k4 = 0 OR {superseded} THEN NULL {buckets} ELSE '+Inf' END,
            CASE WHEN (e.removed_at < k3 AND ({meant})) OR {superseded} THEN k0 END,
            count(*), sum(CASE WHEN k3 > k4 THEN (k3 - k4) / {SECOND}.0 ELSE 0 END)
        FROM wanted CROSS JOIN memory_entries e WHERE e.pk = k1 GROUP BY 1, 2, 3, 4
        """,
    ):
        if number is not None:
            stale.append(number)
        if bucket is not None:
            tally.add(system, Measure.AGE_BUCKET, hour * HOUR, bucket, count)
            tally.add(system, Measure.AGE, hour * HOUR, "", float(seconds))
    return stale


def count_injections(db: Database, tally: Tally, injections: Sequence[tuple[int, int]]) -> None:
    """Add these entries and times to the recall counts, and move each first recall in the rollups."""
    least, greatest = ("min", "max") if db.dialect == "sqlite" else ("least", "greatest")
    per_entry = """(
        SELECT k0 AS entry, count(*) AS times, min(k1) AS earliest, max(k1) AS latest FROM wanted GROUP BY 1
    ) r"""
    before, removed, day_after = (
        f"coalesce(first_recalled_at, {_NEVER})",
        f"coalesce(removed_at, {_NEVER})",
        f"live_since + {DAY}",
    )
    # As in `Entry.footprint`: an entry is never recalled from its birth to its first recall or removal.
    ends = [
        f"{greatest}({start}, {least}({removed}, {recalled})) / {HOUR}"
        for start in ("live_since", f"live_since + {MATURITY}")
        for recalled in (before, "earliest")
    ]
    first_day = (
        f"NOT found AND {removed} > {day_after} AND earliest <= {day_after} AND {before} > {day_after}"
    )
    first_recalls = f"""
        SELECT system, {", ".join(ends)}, CASE WHEN {first_day} THEN ({day_after}) / {HOUR} END, count(*)
        FROM {per_entry} CROSS JOIN memory_entries WHERE pk = entry AND earliest < {before}
        GROUP BY 1, 2, 3, 4, 5, 6
    """
    update = f"""
        UPDATE memory_entries SET recall_count = recall_count + times,
            first_recalled_at = {least}({before}, earliest),
            last_recalled_at = {greatest}(coalesce(last_recalled_at, 0), latest)
        FROM {per_entry} WHERE pk = entry
    """
    for part in db.parts_of(injections):
        for system, *hours, day, count in db.query_for(part, first_recalls):
            measures = (Measure.NEVER_RECALLED,) * 2 + (Measure.MATURE_NEVER_RECALLED,) * 2
            for measure, hour, sign in zip(measures, hours, (1, -1, 1, -1), strict=True):
                if hour < _NEVER // HOUR:
                    tally.add(system, measure, hour * HOUR, "", sign * count)
            if day is not None:
                tally.add(system, Measure.FIRST_DAY, day * HOUR, "unused", -count)
                tally.add(system, Measure.FIRST_DAY, day * HOUR, "recalled", count)
        db.query_for(part, update)


def count_passes(db: Database, passes: Sequence[tuple[int, int, int]]) -> set[int]:
    """Count hits that were left out of a prompt for worse ones: a trace's number, an entry and a time.

    Gives the traces that left out an entry which has often been a hit before, and never injected.
    """
    unused = "pk = k1 AND NOT duplicate AND (first_recalled_at IS NULL OR first_recalled_at > k2)"
    rows = db.select_for(
        passes, ["k0", "pk", "coalesce(passed_over, 0)"], f"CROSS JOIN memory_entries WHERE {unused}"
    )
    counts, traces = dict[int, int](), set()
    for trace, entry, stored in sorted(rows):
        counts[entry] = min(MAX_PASSES, counts.get(entry, stored) + 1)
        if counts[entry] == MAX_PASSES:
            traces.add(trace)
    db.update("memory_entries", ("pk", "passed_over"), list(counts.items()))
    return traces
