"""``memobs status``"""

from __future__ import annotations

from typing import Annotated, Any

import typer
from rich.table import Table

from memobs import clock
from memobs.cli.app import WATCH, ConfigFile, Db, Json, System, app, connect
from memobs.cli.output import console, plain, print_block, print_json, say, sparkline
from memobs.cli.render.findings import print_findings, report_json, require_system
from memobs.health import curves, readings
from memobs.health.curves import Curves
from memobs.store import Measure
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
    from memobs import config_file
    from memobs.health import findings

    now, loaded = clock.now(), config_file.load(config_path)
    span = parse_span(since, now)
    with connect(db) as database:
        with database.reading():
            require_system(database, system)
            shown = [
                curves.read_recent_curves(database, name, span, now, _SPARK_WIDTH)
                for name in ([system] if system else curves.systems(database))
            ]
            report = findings.current(database, loaded, now, system)
        findings.note_changes(database, report, now)
    if as_json:
        print_json({"systems": [_as_json(data) for data in shown], **report_json(report)})
    elif not shown:
        say(f"Nothing has been recorded in {database.name} yet. `memobs doctor` says why.")
    else:
        for data in shown:
            _print_curves(data)
        print_findings(report)


def _print_curves(data: Curves) -> None:
    start, end = (f"{clock.to_datetime(at):%Y-%m-%d %H:%M}" for at in (data.start, data.end))
    out = console()
    out.print(plain(data.system, "bold") + plain(f"  {start} to {end} UTC; rates are of the last day", "dim"))
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(justify="right", no_wrap=True)
    table.add_column()
    for reading in readings.read(data):
        line = sparkline(reading.series)
        detail = (plain(line, "cyan") + "\n" if line else plain("")) + plain(reading.remark, "dim")
        table.add_row(plain(f"  {reading.title}"), plain(reading.value, "bold"), detail)
    print_block(table)
    out.print()


def _as_json(data: Curves) -> dict[str, Any]:
    def rates(sums: Any) -> dict[str, Any]:
        return {
            "mean_recall_tokens": curves.mean_tokens(sums),
            "decisions": curves.mix(sums),
            "noop_ratio": curves.noop_ratio(sums),
            "success_ratio": curves.success_ratio(sums),
        }

    return {
        "system": data.system,
        "start": clock.to_iso(data.start),
        "end": clock.to_iso(data.end),
        "entries": curves.entries(data.totals),
        "entries_by_kind": [
            {"scope": scope, "kind": kind, "entries": round(count)}
            for (scope, kind), count in data.totals.by_labels(Measure.ENTRIES).items()
        ],
        "never_recalled_ratio": curves.never_recalled_ratio(data.totals),
        "golden": [
            {"set": run.set_name, "hit_rate": run.hit_rate, "precision": run.precision}
            for run in data.latest_golden
        ],
        "last_day": rates(data.last_day),
        "all_time": rates(data.totals),
        "points": [point._asdict() | {"at": clock.to_iso(point.at)} for point in data.points],
    }
