"""A verdict in the terminal."""

from __future__ import annotations

from rich.table import Table

from memobs.cli.output import console, plain, say
from memobs.golden.gate import Verdict
from memobs.golden.reports import tables


def print_verdict(verdict: Verdict) -> None:
    out = console()
    say(tables.heading(verdict.run), "bold")
    for shown in tables.tables(verdict):
        out.print()
        if shown.title:
            say(shown.title, "bold")
        table = Table(box=None, header_style="dim", padding=(0, 0, 0, 2))
        for heading in shown.header:
            table.add_column(heading, overflow="fold")
        for row in shown.rows:
            table.add_row(*map(plain, row))
        out.print(table)
        if shown.footer:
            say(f"  {shown.footer}", "dim")
    out.print()
    for warning in verdict.warnings:
        say(f"Note: {warning}", "yellow")
    for failure in verdict.failures:
        say(f"Failed: {failure}", "bold red")
    for remedy in tables.remedies(verdict):
        say(f"Remedy: {remedy}")
    if verdict.passed and verdict.gated:
        say("Passed.", "bold green")
