"""``memobs status``"""

from __future__ import annotations

from typing import Annotated, Any

import typer
from rich.table import Table

from memobs.cli.app import WATCH, ConfigFile, Db, Json, System, app, connect
from memobs.cli.output import console, plain, print_block, print_json, say, sparkline
from memobs.cli.render.findings import print_findings, report_json, require_system
from memobs.core import clock
from memobs.health import curves
from memobs.health.cost import Prices, cost_of, prices_in
from memobs.health.curves import Curves
from memobs.health.readings import Readings
from memobs.store import Measure, RunSummary, Sums, golden_runs, rollups
from memobs.text.times import parse_span

_SPARK_WIDTH = 42


@app.command(rich_help_panel=WATCH)
def status(
    db: Db = None,
    system: System = None,
    since: Annotated[str, typer.Option(metavar="WHEN", help="A time, or a duration ago.")] = "42d",
    as_json: Json = False,
    config_path: ConfigFile = None,
) -> None:
    """Show the five curves, with a plain reading of each, and the open findings.

    Example: `memobs status --since 7d`
    """
    from memobs.files import config_file
    from memobs.health import findings

    now, loaded = clock.now(), config_file.load(config_path)
    span, prices = parse_span(since, now), prices_in(loaded)
    with connect(db) as database:
        with database.reading():
            require_system(database, system)
            shown = [
                curves.read_recent_curves(database, name, span, now, _SPARK_WIDTH)
                for name in ([system] if system else curves.systems(database))
            ]
            report = findings.current(database, loaded, now, system)
            totals, golden = rollups.totals(database), golden_runs.latest_runs(database)
        findings.note_changes(database, report, now)
    if as_json:
        systems = [_as_json(data, totals.get(data.system, Sums()), golden, prices) for data in shown]
        print_json({"systems": systems, **report_json(report)})
    elif not shown:
        say(f"Nothing has been recorded in {database.name} yet. `memobs doctor` says why.")
    else:
        for data in shown:
            _print_curves(data, {f.check for f in report.findings if f.system == data.system}, prices)
        print_findings(report)


def _print_curves(data: Curves, fired: set[str], prices: Prices | None) -> None:
    start, end = (f"{clock.to_datetime(at):%Y-%m-%d %H:%M}" for at in (data.start, data.end))
    out = console()
    out.print(plain(data.system, "bold") + plain(f"  {start} to {end} UTC; rates are of the last day", "dim"))
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(justify="right", no_wrap=True)
    table.add_column()
    read = Readings(data, data.last_day, fired)
    five = read.entries(), read.tokens(), *read.golden(), read.mix(), read.never_recalled()
    for reading in filter(None, (*five, read.success(), read.cost(prices))):
        line = sparkline(reading.series)
        detail = (plain(line, "cyan") + "\n" if line else plain("")) + plain(reading.remark, "dim")
        table.add_row(plain(f"  {reading.title}"), plain(reading.value, "bold"), detail)
    print_block(table)
    out.print()


def _as_json(data: Curves, totals: Sums, golden: list[RunSummary], prices: Prices | None) -> dict[str, Any]:
    def rates(sums: Any) -> dict[str, Any]:
        return {
            "mean_recall_tokens": curves.mean_tokens(sums),
            "decisions": curves.mix(sums),
            "noop_ratio": curves.noop_ratio(sums),
            "success_ratio": curves.success_ratio(sums),
            "cost": (cost := cost_of(sums, prices)) and cost._asdict(),
        }

    return {
        "system": data.system,
        "start": clock.to_iso(data.start),
        "end": clock.to_iso(data.end),
        "entries": curves.entries(totals),
        "entries_by_kind": [
            {"scope": scope, "kind": kind, "entries": round(count)}
            for (scope, kind), count in totals.by_labels(Measure.ENTRIES).items()
        ],
        "never_recalled_ratio": curves.never_recalled_ratio(totals),
        "golden": [
            {"set": run.set_name, "hit_rate": run.hit_rate, "precision": run.precision}
            for run in golden
            if run.system == data.system
        ],
        "last_day": rates(data.last_day),
        "all_time": rates(totals),
        "points": [point._asdict() | {"at": clock.to_iso(point.at)} for point in data.points],
    }
