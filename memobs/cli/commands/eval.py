"""``memobs eval``"""

from memobs.cli.app import EVALUATE, app
from memobs.cli.tasks import evidence, group, judged

for command in (judged.run, judged.score, evidence.retrieval, evidence.validate):
    group.command()(command)
app.add_typer(group, name="eval", rich_help_panel=EVALUATE)
