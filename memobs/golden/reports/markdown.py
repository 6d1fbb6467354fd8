"""A verdict for a pull request's comment or a job's summary."""

from __future__ import annotations

import re

from memobs.golden.gate import SetVerdict
from memobs.golden.reports import tables
from memobs.text.display import printable

# Also what would become a link or mention someone.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#$@]|:(?=//)|(?<=www)\.")


def as_markdown(verdict: SetVerdict) -> str:
    blocks = [f"## {'Passed' if verdict.passed else 'Failed'}: {_text(tables.heading(verdict.run))}"]
    notes = {"Failed": verdict.failures, "Remedy": tables.remedies(verdict), "Note": verdict.notes}
    blocks.append(
        "\n".join(f"- **{kind}:** {_text(line)}" for kind, lines in notes.items() for line in lines)
    )
    for table in tables.tables(verdict):
        rows = [table.header, ["---"] * len(table.header), *table.rows]
        grid = "\n".join(f"| {' | '.join(map(_text, row))} |" for row in rows)
        blocks += [table.title and f"### {table.title}", grid, table.footer]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))
