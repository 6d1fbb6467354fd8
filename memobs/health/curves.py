"""The five curves. Each number is defined here once, for the terminal, the page and every exporter."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from memobs.clock import DAY, HOUR, hour_of
from memobs.events import OPS
from memobs.store import NO_SYSTEM, Database, Hours, Measure, RunSummary, Sums, golden_runs, rollups

NOOP_FLOOR = 0.30
NOOP_CEILING = 0.95
NEVER_RECALLED_CEILING = 0.80
UNKNOWN_CEILING = 0.10
"""If a larger share of writes has an unknown outcome, the NOOP ratio cannot be trusted."""

UNJUDGED_CAUSES = ("evicted", "bulk", "moved")
"""Causes of changes that involve no decision about a fact. They stay out of the NOOP ratio."""

_FLOWS = (Measure.DECISIONS, Measure.TOKENS, Measure.TOKEN_BUCKET, Measure.OUTCOMES)
_LEVELS = (Measure.ENTRIES, Measure.NEVER_RECALLED, Measure.ONLY_WATCHED)


def entries(sums: Sums) -> int:
    return round(sums.of(Measure.ENTRIES))


def is_only_watched(sums: Sums) -> bool:
    """Whether memobs sees only the changes to the system's files, and so no recall and no NOOP."""
    return sums.of(Measure.ONLY_WATCHED) > 0


def never_recalled_ratio(sums: Sums) -> float | None:
    if is_only_watched(sums):
        return None
    return ratio(sums.of(Measure.NEVER_RECALLED), sums.of(Measure.ENTRIES))


def duplicate_ratio(sums: Sums) -> float | None:
    """Reworded copies count only once a scan has found them."""
    return ratio(sums.of(Measure.COPIES), sums.of(Measure.ENTRIES))


def contradiction_ratio(sums: Sums) -> float | None:
    """None until a scan has compared the entries by meaning."""
    outdated = sums.of(Measure.OUTDATED)
    return (
        ratio(outdated, sums.of(Measure.ENTRIES)) if outdated or sums.of(Measure.SCANS, "meaning") else None
    )


def mean_tokens(sums: Sums) -> float | None:
    return ratio(sums.of(Measure.TOKENS), sums.of(Measure.TOKEN_BUCKET))


def mix(sums: Sums) -> dict[str, int]:
    """Count the decisions by op. Only those whose status is ok count, so a failure is never a NOOP."""
    counts = dict.fromkeys(OPS, 0)
    for (status, op, _), amount in sums.by_labels(Measure.DECISIONS).items():
        if status == "ok":
            counts[op] += round(amount)
    return counts


def is_judged(status: str, op: str, cause: str) -> bool:
    return status == "ok" and cause not in UNJUDGED_CAUSES


def is_noop(status: str, op: str, cause: str) -> bool:
    return op == "NOOP" and is_judged(status, op, cause)


def noop_ratio(sums: Sums) -> float | None:
    if is_only_watched(sums):
        return None
    return ratio(sums.of(Measure.DECISIONS, is_noop), sums.of(Measure.DECISIONS, is_judged))


def unknown_ratio(sums: Sums) -> float | None:
    return ratio(sums.of(Measure.DECISIONS, "unknown"), sums.of(Measure.DECISIONS))


def success_ratio(sums: Sums) -> float | None:
    succeeded = sums.of(Measure.OUTCOMES, "success")
    return ratio(succeeded, succeeded + sums.of(Measure.OUTCOMES, "failure"))


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole > 0 else None


class Point(NamedTuple):
    """One step of the curves: the flows during it, and the levels at its end."""

    at: int
    entries: int
    mean_recall_tokens: float | None
    decisions: dict[str, int]
    noop_ratio: float | None
    never_recalled_ratio: float | None
    success_ratio: float | None


def _point(at: int, sums: Sums) -> Point:
    ratios = noop_ratio(sums), never_recalled_ratio(sums), success_ratio(sums)
    return Point(at, entries(sums), mean_tokens(sums), mix(sums), *ratios)


@dataclass(frozen=True)
class Curves:
    """One system over a span of time."""

    system: str
    start: int
    end: int
    step: int
    points: list[Point]
    golden_runs: list[RunSummary]
    latest_golden: list[RunSummary]
    totals: Sums
    """Sums over all time. For a level, such as entries, that is its present value."""
    last_day: Sums
    """Over the 24 hours up to `end`."""


def systems(db: Database) -> list[str]:
    with db.reading():
        names = {*rollups.totals(db), *(run.system for run in golden_runs.latest_runs(db))}
    return sorted(names - {NO_SYSTEM})


def read_curves(db: Database, system: str, start: int, end: int, max_points: int) -> Curves:
    """The curves from *start* up to *end*, both widened to whole steps."""
    end = hour_of(end + HOUR - 1)
    hours = max(1, -((hour_of(start) - end) // HOUR))
    step = -(-hours // max_points) * HOUR
    if step > DAY // 2:
        step = -(-step // DAY) * DAY  # Whole days, so that every step holds the same daily cycle.
    start = end + (-hours * HOUR // step) * step
    with db.reading():
        window = Hours(db, system, start, end, step)
        points = [_point(*pair) for pair in zip(window.times, window.steps(_FLOWS, _LEVELS), strict=True)]
        totals = rollups.totals(db).get(system, Sums())
        last_day = rollups.sums_between(db, system, end - DAY, end)
        last_day.by_labels(Measure.ONLY_WATCHED).update(totals.by_labels(Measure.ONLY_WATCHED))
        return Curves(
            system,
            start,
            end,
            step,
            points,
            golden_runs.runs_between(db, system, start, end),
            [run for run in golden_runs.latest_runs(db) if run.system == system],
            totals,
            last_day,
        )


def read_recent_curves(db: Database, system: str, span: int, now: int, max_points: int) -> Curves:
    """The last *span* of a system's activity, so that an imported or idle history still shows."""
    first, last = rollups.active_hours(db, system, now) or (hour_of(now), hour_of(now))
    end = hour_of(now) + HOUR if now - last < DAY // 2 else last + HOUR
    return read_curves(db, system, max(first, end - span), end, max_points)
