"""A report's tables as rows of plain text, which the terminal and Markdown both show."""

from __future__ import annotations

from typing import NamedTuple

MAX_ROWS = 15


class ReportTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    footer: str = ""

    @classmethod
    def first_of(cls, count: int, title: str, header: list[str], rows: list[list[str]]) -> ReportTable:
        """A table of the first `MAX_ROWS` rows, whose title and footer say that there are *count* in all."""
        more = f"and {count - MAX_ROWS} more; --json has them all" if count > MAX_ROWS else ""
        return cls(f"{title} ({count})", header, rows[:MAX_ROWS], more)


def number(name: str, value: float | None) -> str:
    """A value of the metric *name*, in its unit."""
    if value is None:
        return "–"
    return {"tokens": f"{value:,.0f}", "latency": f"{value * 1000:,.1f} ms"}.get(name, f"{value:.3f}")
