"""The ``memobs eval`` group, and the options that its commands share."""

from __future__ import annotations

from math import isnan
from pathlib import Path
from typing import Annotated, Any

import typer

from memobs.golden import defaults

group = typer.Typer(
    help="Score what an agent does with its memory, on your scenarios or a public benchmark.\n\n"
    "Example: `memobs eval run starter --memory myapp:memory --answer myapp:answer`",
    short_help="Score an agent's answers on scenarios or a public benchmark.",
    no_args_is_help=True,
)

_JUDGE, _GATE = "Judge", "Gate"


def _a_number(value: float | None) -> float | None:
    if value is not None and isnan(value):
        raise typer.BadParameter("it must be a number")
    return value


def _gate(help: str, metavar: str = "0..1", most: float | None = 1) -> Any:
    return typer.Option(
        min=0, max=most, metavar=metavar, callback=_a_number, help=help, rich_help_panel=_GATE
    )


SuiteName = Annotated[
    str,
    typer.Argument(
        metavar="SUITE", help="A YAML file or folder, a benchmark's file or folder, or starter[-en|-zh]."
    ),
]
Memory = Annotated[
    str,
    typer.Option(metavar="MODULE:NAME", help="A memory system, an adapter, or a function that makes one."),
]
Recalled = Annotated[
    int, typer.Option("--k", "-k", min=1, max=defaults.MAX_K, metavar="N", help="Memories per question.")
]
Verbatim = Annotated[bool, typer.Option("--verbatim", help="Store the history word for word: no extraction.")]
Scenarios = Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this scenario. Repeatable.")]
Categories = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this category. Repeatable.")]
Timeout = Annotated[
    float,
    typer.Option(
        min=0.001, max=defaults.MAX_TIMEOUT, metavar="SECONDS", callback=_a_number, help="For each call."
    ),
]
Concurrency = Annotated[
    int, typer.Option(min=1, max=defaults.MAX_CONCURRENCY, metavar="N", help="Questions at once.")
]
NoStore = Annotated[bool, typer.Option("--no-store", help="Use no database: no record, cache or resuming.")]

Judges = Annotated[
    list[str] | None,
    typer.Option(
        metavar="MODEL[@URL]",
        help="An LLM judge; repeat for a panel. Default: offline.",
        rich_help_panel=_JUDGE,
    ),
]
JudgeUrl = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        envvar="MEMOBS_JUDGE_URL",
        help="An OpenAI-compatible endpoint. Its key is read from MEMOBS_JUDGE_KEY.",
        rich_help_panel=_JUDGE,
    ),
]
JudgePrompt = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Your own grading rules.", rich_help_panel=_JUDGE)
]

MinSuccess = Annotated[float | None, _gate("Fail below this success rate.")]
MinAbstention = Annotated[float | None, _gate("Fail below this abstention rate.")]
MinFama = Annotated[float | None, _gate("Fail below this FAMA.")]
MaxTokens = Annotated[float | None, _gate("Fail above these mean tokens per question.", "N", None)]
MaxFlips = Annotated[int, _gate("Questions that may go from pass to fail.", "N", None)]
Tolerance = Annotated[float, _gate("The share of its baseline that FAMA may lose.")]
BaselineFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Compare each question with this.", rich_help_panel=_GATE)
]
UpdateBaseline = Annotated[
    bool, typer.Option("--update-baseline", help="Write the baseline instead.", rich_help_panel=_GATE)
]

DEFAULT_K = 10
DEFAULT_TIMEOUT = 120.0
"""Longer than a golden run's, since a write or an answer waits for a model."""
