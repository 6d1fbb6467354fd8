"""The options that the commands of ``memobs eval`` share."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from memobs.cli.options import limit

_JUDGE = "Judge"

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
Verbatim = Annotated[bool, typer.Option("--verbatim", help="Store the history word for word: no extraction.")]
Scenarios = Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this scenario. Repeatable.")]
Categories = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this category. Repeatable.")]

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
JudgeOptions = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=VALUE", help="A further field for the judges' requests. The value may be JSON."
    ),
]
JudgePrompt = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Your own grading rules.", rich_help_panel=_JUDGE)
]

MinSuccess = Annotated[float | None, limit("Fail below this success rate.")]
MinAbstention = Annotated[float | None, limit("Fail below this abstention rate.")]
MinFama = Annotated[float | None, limit("Fail below this FAMA.")]
MaxTokens = Annotated[float | None, limit("Fail above these mean tokens per question.", "N", None)]

DEFAULT_K = 10
DEFAULT_TIMEOUT = 120.0
"""Longer than a golden run's, since a write or an answer waits for a model."""
