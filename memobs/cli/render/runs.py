"""A run's progress and its report, in the terminal."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.table import Table

from memobs.cli.output import console, plain, print_block, progress, say

if TYPE_CHECKING:
    from memobs.gates import ReportTable


@contextmanager
def progress_bar(title: str, total: int | None) -> Iterator[Callable[[], None]]:
    with progress() as bar:
        task = bar.add_task(title, total=total)
        yield lambda: bar.advance(task)


def print_report(heading: str, shown: Iterable[ReportTable], notes: Iterable[str]) -> None:
    out = console()
    say(heading, "bold")
    for title, header, rows, footer in shown:
        if rows:
            out.print()
            if title:
                say(title, "bold")
            table = Table(box=None, show_header=bool(header), header_style="dim", padding=(0, 0, 0, 2))
            for name in header or rows[0]:
                table.add_column(plain(name), overflow="fold")
            for row in rows:
                table.add_row(*map(plain, row))
            print_block(table)
            if footer:
                say(f"  {footer}", "dim")
    out.print()
    for note in notes:
        say(f"Note: {note}", "yellow")


def print_verdict(failures: list[str], gated: bool, remedies: Iterable[str] = ()) -> None:
    for failure in failures:
        say(f"Failed: {failure}", "bold red")
    for remedy in remedies:
        say(f"Remedy: {remedy}")
    if gated and not failures:
        say("Passed.", "bold green")
