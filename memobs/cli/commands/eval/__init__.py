"""``memobs eval``"""

import typer

from memobs.cli.app import EVALUATE, app
from memobs.cli.commands.eval import retrieval, run

group = typer.Typer(
    help="Score what an agent does with its memory, on your scenarios or a public benchmark.\n\n"
    "Example: `memobs eval run starter --memory myapp:memory --answer myapp:answer`",
    short_help="Score an agent's answers on scenarios or a public benchmark.",
    no_args_is_help=True,
)
for command in (run.run, run.score, retrieval.retrieval, retrieval.validate):
    group.command()(command)
app.add_typer(group, name="eval", rich_help_panel=EVALUATE)
