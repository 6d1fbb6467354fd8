"""Golden runs as the exporters need them: summed by category, and each sent once."""

from __future__ import annotations

from typing import NamedTuple

from memobs.store import golden
from memobs.store.database import Database
from memobs.store.golden import RunSummary


class CategorySums(NamedTuple):
    category: str | None
    scored: int
    hits: int
    precision: float


def by_category(db: Database, run_id: str) -> list[CategorySums]:
    """Over the cases that are in the run's own means. The largest category is first."""
    rows = db.query(
        "SELECT category, count(*), sum(CASE WHEN hit THEN 1 ELSE 0 END), sum(precision) FROM golden_results "
        "WHERE run_id = ? AND hit IS NOT NULL GROUP BY category ORDER BY 2 DESC, coalesce(category, '')",
        [run_id],
    )
    return list(map(CategorySums._make, rows))


def claim_unsent(db: Database, since: int) -> RunSummary | None:
    """Take the oldest run that finished after *since* and that no process has taken."""
    with db.writing():
        run_id = db.value(
            "SELECT run_id FROM golden_runs WHERE finished_at > ? "
            "AND run_id NOT IN (SELECT run_id FROM exported_runs) ORDER BY finished_at LIMIT 1",
            [since],
        )
        if run_id is None:
            return None
        db.insert("exported_runs", ["run_id"], [[run_id]])
        return golden.find_run(db, run_id)


def release(db: Database, run: RunSummary) -> None:
    """Give back a run that could not be sent."""
    with db.writing():
        db.delete("exported_runs", "run_id", [run.run_id])
