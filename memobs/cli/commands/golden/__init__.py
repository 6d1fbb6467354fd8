"""``memobs golden``, with its commands in the order that they are used."""

import typer

from memobs.cli.app import EVALUATE, app
from memobs.cli.commands.golden import build, generate, label, run, tune

group = typer.Typer(
    help="Build a golden set from your traffic, and gate recall on it.\n\n"
    "Example: `memobs golden generate --out golden.jsonl`, then "
    "`memobs golden run golden.jsonl --target myapp.memory:search`",
    short_help="Build a golden set from your traffic, and gate recall on it.",
    no_args_is_help=True,
)
for command in (generate.generate, build.mine, label.label, build.add, build.validate, run.run, tune.tune):
    group.command()(command)
app.add_typer(group, name="golden", rich_help_panel=EVALUATE)
