"""``memobs golden``, with its commands in the order that they are used."""

from memobs.cli.app import EVALUATE, app
from memobs.cli.golden import build, group, label, run

for command in (build.mine, label.label, build.add, build.validate, run.run):
    group.command()(command)
app.add_typer(group, name="golden", rich_help_panel=EVALUATE)
