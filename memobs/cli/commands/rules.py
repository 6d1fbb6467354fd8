"""``memobs rules``"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated

import typer

from memobs.cli.app import EXPORT, app
from memobs.cli.output import say
from memobs.core.errors import MemobsError


@app.command("rules", rich_help_panel=EXPORT)
def write_rules(
    out: Annotated[
        Path | None, typer.Option(metavar="PATH", help="A file or a folder. Default: standard output.")
    ] = None,
    job: Annotated[str, typer.Option(metavar="NAME", help="The job that scrapes the exporter.")] = "memobs",
    runbook_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Where you serve docs/runbook.md, for alerts to link to."),
    ] = None,
) -> None:
    """Write the Prometheus alert rules: one for each check, and two for the exporter.

    Example: `memobs rules --out /etc/prometheus/memobs.rules.yml`
    """
    from memobs.export.rules import FILE_NAME, rules

    # Prometheus reads an annotation as a template, so braces would be run.
    if runbook_url is not None and not re.fullmatch(r"https?://[^\s{}#]+", runbook_url):
        raise MemobsError(
            f"--runbook-url {runbook_url!r:.80} must be an http or https URL with no # or braces"
        )
    text = rules(job, runbook_url)
    if out is None:
        print(text, end="")
        return
    try:
        path = out / FILE_NAME if out.is_dir() else out
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise MemobsError(f"{error.filename}: {error.strerror}") from None
    say(f"Wrote {path}. List it under rule_files in prometheus.yml.")
