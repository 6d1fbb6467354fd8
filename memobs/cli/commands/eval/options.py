"""The options that the commands of ``memobs eval`` share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, wraps
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_type_hints

import typer

from memobs.cli import options
from memobs.cli.app import Db, Json
from memobs.cli.options import limit
from memobs.targets.defaults import DEFAULT_TOLERANCE

if TYPE_CHECKING:
    from memobs.tasks.scenarios import Suite

_judge = partial(typer.Option, rich_help_panel="Judge")

SuiteName = Annotated[
    str,
    typer.Argument(
        metavar="SUITE", help="A YAML file or folder, a benchmark's, a golden set, or starter[-en|-zh]."
    ),
]
Memory = Annotated[
    str,
    typer.Option(metavar="MODULE:NAME", help="A memory system, an adapter, or a function that makes one."),
]
Verbatim = Annotated[bool, typer.Option("--verbatim", help="Store the history word for word: no extraction.")]
Scenarios = Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this scenario. Repeatable.")]
Categories = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this category. Repeatable.")]

DEFAULT_K = 10
DEFAULT_TIMEOUT = 120.0
"""It is longer than a golden run's, since a write or an answer waits for a model."""

_JUDGE_HELP = "`strict`, `local` for the models, or an LLM; repeat for a panel of LLMs. Default: `strict`."
_URL_HELP = "An OpenAI-compatible endpoint. Its key is read from MEMOBS_JUDGE_KEY."
_FIELD_HELP = "A further field for the judges' requests. The value may be JSON."


@dataclass(frozen=True)
class JudgingOptions:
    """The options of both ``memobs eval run`` and ``score``."""

    timeout: options.Timeout = DEFAULT_TIMEOUT
    concurrency: options.Concurrency = 1
    system: options.SystemName = None
    encoding: options.Encoding = None
    column: options.ColumnNames = None
    judge: Annotated[list[str] | None, _judge(metavar="MODEL[@URL]", help=_JUDGE_HELP)] = None
    judge_url: Annotated[str | None, _judge(metavar="URL", envvar="MEMOBS_JUDGE_URL", help=_URL_HELP)] = None
    judge_prompt: Annotated[Path | None, _judge(metavar="FILE", help="Your own grading rules.")] = None
    judge_option: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help=_FIELD_HELP)] = None
    min_success: Annotated[float | None, limit("Fail below this success rate.")] = None
    min_abstention: Annotated[float | None, limit("Fail below this abstention rate.")] = None
    min_fama: Annotated[float | None, limit("Fail below this FAMA.")] = None
    max_tokens: Annotated[float | None, limit("Fail above these mean tokens per question.", "N", None)] = None
    baseline: options.BaselinePath = None
    update_baseline: options.UpdateBaseline = False
    max_flips: options.MaxFlips = 0
    tolerance: options.Tolerance = DEFAULT_TOLERANCE
    no_store: options.NoStore = False
    db: Db = None
    as_json: Json = False


def read_suite(name: str, encoding: str | None, sheet: str | None, columns: list[str] | None) -> Suite:
    from memobs.tasks import readers

    return readers.read_suite(name, encoding, options.case_columns(columns), sheet)


def with_judging_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give *command* a flag for each of the `JudgingOptions`, and pass them to it as its first argument."""
    _, *own = signature(command, eval_str=True).parameters.values()
    shared = signature(JudgingOptions).parameters
    types = get_type_hints(JudgingOptions, include_extras=True)

    @wraps(command)
    def call(**values: Any) -> None:
        command(JudgingOptions(**{name: values.pop(name) for name in shared}), **values)

    flags = [flag.replace(annotation=types[name]) for name, flag in shared.items()]
    call.__signature__ = Signature([*own, *flags])  # type: ignore[attr-defined]
    return call
