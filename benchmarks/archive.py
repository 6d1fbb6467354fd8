"""Pruning and DuckDB at two sizes, ten times apart: ``python -m benchmarks.archive [--traces N]``.

Each step runs in a process of its own, so that its peak memory is its own.
"""

from __future__ import annotations

import argparse
import multiprocessing
import resource
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

from benchmarks import history
from memobs import analysis
from memobs.core import clock
from memobs.store import open_database
from memobs.store.admin.erasure import erase
from memobs.store.admin.retention import prune
from memobs.store.read.history import archived_turn

_MIX = "SELECT {hour}, op, count(*) FROM {decisions} WHERE status = 'ok' GROUP BY 1, 2 ORDER BY 1, 2"
_SQLITE = (
    _MIX.format(hour=f"occurred_at / {clock.HOUR}", decisions="memory_decisions"),
    f"""SELECT hour, min(tokens) FILTER (WHERE 2 * n >= total),
        min(tokens) FILTER (WHERE 20 * n >= 19 * total)
    FROM (SELECT hour, tokens, row_number() OVER (PARTITION BY hour ORDER BY tokens) AS n,
            count(*) OVER (PARTITION BY hour) AS total
        FROM (SELECT occurred_at / {clock.HOUR} AS hour, tokens FROM assemble_traces WHERE status = 'ok'))
    GROUP BY hour ORDER BY hour""",
)
_DUCKDB = (
    _MIX.format(hour=f"epoch_us(occurred_at) // {clock.HOUR}", decisions="decisions"),
    f"""SELECT epoch_us(occurred_at) // {clock.HOUR}, quantile_disc(tokens, 0.5), quantile_disc(tokens, 0.95)
    FROM traces WHERE status = 'ok' GROUP BY 1 ORDER BY 1""",
)


def best_of_three(connection: Any, queries: tuple[str, ...]) -> tuple[float, list[Any]]:
    times = []
    for _ in range(3):
        began = time.perf_counter()
        answers = [connection.execute(query).fetchall() for query in queries]
        times.append(time.perf_counter() - began)
    return min(times), answers


def query_sqlite(path: str) -> tuple[float, list[Any]]:
    with closing(sqlite3.connect(path)) as connection:
        return best_of_three(connection, _SQLITE)


def query_duckdb(path: str) -> tuple[float, list[Any]]:
    with analysis.connect(path, views=["traces", "decisions"]) as duck:
        return best_of_three(duck, _DUCKDB)


def sql_from_cold(path: str) -> None:
    for query in _DUCKDB:
        analysis.sql(query, db=path)


def record_more(path: str) -> None:
    history.record(path, history.events(10_000, clock.now(), days=1))


def prune_all(path: str) -> int:
    with open_database(path) as db:
        return prune(db, clock.now()).bytes


def find_turn(path: str) -> None:
    with open_database(path) as db:
        if not archived_turn(db, "turn-7").traces:
            raise SystemExit("the turn is not in the archive")


def erase_owner(path: str) -> None:
    with open_database(path) as db:
        erase(db, "user-1")


def timed(step: Callable[[str], Any], path: str) -> tuple[float, float, Any]:
    began = time.perf_counter()
    result = step(path)
    return time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, result


def measure(traces: int) -> dict[str, float]:
    figures = {}
    with tempfile.TemporaryDirectory() as scratch:
        path = str(Path(scratch, "memobs.db"))

        def apart(step: Callable[[Any], Any], name: str | None = None, argument: Any = path) -> Any:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                seconds, megabytes, result = process.submit(timed, step, argument).result()
            if name:
                figures[f"{name}, s"], figures[f"{name}, peak MB"] = seconds, megabytes
            return result

        built = apart(history.build, argument=traces)
        apart(record_more, "Record 10,000 more", shutil.copy(built, f"{scratch}/growing.db"))
        shutil.copy(built, path)
        figures["SQLite, bytes a trace"] = Path(path).stat().st_size / traces
        on_sqlite, expected = apart(query_sqlite)
        apart(sql_from_cold, "`sql` from cold, all live")
        figures["Parquet, bytes a trace"] = apart(prune_all, "Prune") / traces
        on_duckdb, answers = apart(query_duckdb)
        if answers != expected:
            raise SystemExit("SQLite and the archive give different answers")
        figures["Hourly query on SQLite, s"] = on_sqlite
        figures["Hourly query on the archive, s"] = on_duckdb
        figures["SQLite's time over the archive's"] = on_sqlite / on_duckdb
        apart(sql_from_cold, "`sql` from cold, all archived")
        apart(find_turn, "Find an archived turn")
        apart(erase_owner, "Erase an owner")
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=int, default=1_000_000, help="the larger size")
    traces = parser.parse_args().traces
    small, large = measure(traces // 10), measure(traces)
    print(f"| | {traces // 10:,} traces | {traces:,} traces | Growth |\n|---|---|---|---|")
    for name in small:
        cells = (f"{x:,.0f}" if x >= 100 else f"{x:.3g}" for x in (small[name], large[name]))
        print(f"| {name} | {' | '.join(cells)} | {large[name] / small[name]:.1f}× |")


if __name__ == "__main__":
    main()
