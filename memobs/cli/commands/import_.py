"""``memobs import``"""

from __future__ import annotations

import io
import os
import sys
from typing import Annotated, Any

import typer

from memobs.cli.app import DATA, Db, Json, app, connect
from memobs.cli.options import Encoding
from memobs.cli.output import complain, print_json, progress, say
from memobs.core import settings
from memobs.files import decoding
from memobs.files.jsonl import parse_json_lines


@app.command("import", rich_help_panel=DATA)
def import_(
    file: Annotated[str, typer.Argument(help="JSON Lines, plain or gzipped; - reads standard input.")],
    encoding: Encoding = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Load events from a file. Loading it again adds nothing.

    Each bad line is named and the good ones are kept; the exit status is then 2.

    Example line: `{"type": "decision", "at": "2026-03-01T09:30:00Z", "op": "ADD", "id": "m1"}`
    """
    from memobs.server.intake.from_file import Loader, Pipe

    stream = decoding.open_bytes(sys.stdin.fileno() if file == "-" else file)
    with stream, connect(db, create=True) as database, progress() as bar:
        loader = Loader(
            database, settings.load(db=db), lambda number, what: complain(f"{file}:{number}: {what}")
        )
        task = bar.add_task("Importing", total=None)
        if stream.seekable():
            source: Any = bar.wrap_file(stream, os.fstat(stream.fileno()).st_size, task_id=task)
        else:
            source = Pipe(stream.fileno(), loader.store)
        lines = decoding.read_lines(io.BufferedReader(source, 2**16), file, encoding)
        summary = loader.load(parse_json_lines(lines, file, encoding))
    if as_json:
        print_json({name: count for name, count in vars(summary).items() if count or name != "misdated"})
    else:
        say(
            f"Events imported: {summary.imported:,}. Already there: {summary.already_there:,}. "
            f"Bad lines: {summary.bad:,}."
        )
        if summary.misdated:
            say(f"Dated in the future, and so recorded as now, or dated before 2000: {summary.misdated:,}.")
    if summary.bad:
        raise typer.Exit(2)
