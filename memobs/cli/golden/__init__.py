"""The ``memobs golden`` group, and the options that its commands share."""

from __future__ import annotations

from math import isnan
from pathlib import Path
from typing import Annotated

import typer

from memobs.golden.defaults import MAX_K

group = typer.Typer(
    help="Build a golden set from your traffic, and gate recall on it.\n\n"
    "Example: `memobs golden mine`, then `memobs golden label`, then "
    "`memobs golden run golden.jsonl --target myapp.memory:search`",
    short_help="Build a golden set from your traffic, and gate recall on it.",
    no_args_is_help=True,
)

DEFAULT_SET = Path("golden.jsonl")
TARGET_HELP = "A search function, a memory system, or a function that makes either."

SetPath = Annotated[
    Path, typer.Argument(metavar="SET", help="A .jsonl, .json, .yaml, .csv, .tsv or .xlsx file.")
]
K = Annotated[
    int, typer.Option("--k", "-k", min=1, max=MAX_K, metavar="N", help="How many results are scored.")
]
SystemName = Annotated[str, typer.Option("--system", metavar="NAME", help="The memory system's name.")]
Listing = Annotated[
    str | None,
    typer.Option("--list", metavar="MODULE:NAME", help="A function that lists an owner's memories."),
]
Encoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The set's encoding, if not Unicode: windows-1252, big5, gbk."),
]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The workbook's sheet.")]


def a_number(value: float | None) -> float | None:
    # NaN passes every range check, and then every gate.
    if value is not None and isnan(value):
        raise typer.BadParameter("it must be a number")
    return value
