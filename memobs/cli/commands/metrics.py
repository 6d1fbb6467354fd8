"""``memobs metrics``"""

from __future__ import annotations

import re
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from memobs.cli.app import EXPORT, ConfigFile, Db, app, connect
from memobs.cli.output import say
from memobs.core import clock
from memobs.core.errors import MemobsError
from memobs.files import config_file
from memobs.files.config_file import Config
from memobs.store import Database
from memobs.text.times import parse_span


@app.command(rich_help_panel=EXPORT)
def metrics(
    db: Db = None,
    push: Annotated[
        str | None, typer.Option(metavar="URL", help="Send them to this Pushgateway.", show_default=False)
    ] = None,
    otlp: Annotated[
        bool, typer.Option("--otlp", help="Send them, and new golden runs, to OTEL_EXPORTER_OTLP_ENDPOINT.")
    ] = False,
    backfill: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write their history, for promtool to load.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="A time, or how far back from the end. Default: 42d.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Where the history ends, such as when scraping began.")
    ] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="A label for --push or --backfill, such as job. Repeatable."),
    ] = None,
    config_path: ConfigFile = None,
) -> None:
    """Print the Prometheus exposition once; or push it, or write its history.

    Example: `memobs metrics --push http://localhost:9091`
    """
    from memobs.export.address import Address
    from memobs.export.prometheus import exposition, read_families

    if backfill is None and (since or until):
        raise MemobsError("--since and --until go with --backfill")
    if backfill is None and push is None and label:
        raise MemobsError("--label goes with --push or --backfill")
    gateway = None if push is None else Address.parse(push, "--push")
    labels, loaded = _labels(label or []), config_file.load(config_path)
    with connect(db) as database:
        if backfill is not None:
            _write_backfill(database, loaded, backfill, since or "42d", until, labels)
        if gateway is not None:
            from memobs.export import pushgateway

            pushgateway.push(database, loaded, gateway, labels)
            say(f"Pushed the metrics of {database.name} to {gateway.url}")
        if otlp:
            _send_otlp(database, loaded)
        if backfill is None and gateway is None and not otlp:
            sys.stdout.buffer.write(exposition(read_families(database, loaded)))


def _labels(pairs: list[str]) -> dict[str, str]:
    from memobs.export.catalogue import DATABASE_LABEL, catalogue

    taken = {DATABASE_LABEL, "le", *(name for metric in catalogue() for name in metric.labels)}
    labels = {}
    for pair in pairs:
        name, _, value = pair.partition("=")
        if not (re.fullmatch(r"(?!__)[a-zA-Z_][a-zA-Z0-9_]*", name) and value and value.isprintable()):
            raise MemobsError(
                f"--label {pair!r:.60} must be NAME=VALUE, with a name of letters, digits and _"
            )
        if name in taken:
            raise MemobsError(f"--label {name} would hide a label of memobs's own; choose another name")
        labels[name] = value
    return labels


def _write_backfill(
    db: Database, loaded: Config, path: Path, since: str, until: str | None, labels: dict[str, str]
) -> None:
    from memobs.export.backfill import LOADER, Backfill

    now = clock.now()
    end = now if until is None else min(now, clock.parse_time(until))
    history = Backfill(db, loaded, end - parse_span(since, end), end, now, labels)
    try:
        if path.is_file() and path.stat().st_size and not _is_backfill(path):
            raise MemobsError(f"{path} exists and is no backfill; give --backfill a new file")
        with path.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(history.chunks())
    except OSError as error:
        raise MemobsError(f"{path}: {error.strerror}") from None
    say(f"Wrote {path}, from {clock.to_iso(history.start)} to {clock.to_iso(history.end)}. Load it with:")
    say(f"  {LOADER} {shlex.quote(str(path))} DATA_DIR")
    days = (now - history.start) // clock.DAY + 1
    say(f"Prometheus keeps all of it only with --storage.tsdb.retention.time={days}d or more.")


def _is_backfill(path: Path) -> bool:
    start = b"# TYPE memobs_"
    with path.open("rb") as file:
        return file.read(len(start)) == start


def _send_otlp(db: Database, loaded: Config) -> None:
    from memobs.delivery.spans import environment

    if not environment.exports("METRICS") and not environment.exports("LOGS"):
        raise MemobsError("--otlp has nowhere to send; set OTEL_EXPORTER_OTLP_ENDPOINT")
    if environment.exports("METRICS"):
        from memobs.export.otlp import send_metrics

        send_metrics(db, loaded)
        say(f"Sent the metrics of {db.name}")
    if environment.exports("LOGS"):
        from memobs.export.otlp import send_evaluations

        say(f"Golden runs sent as evaluation events: {send_evaluations(db)}")
