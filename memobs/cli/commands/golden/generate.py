"""``memobs golden generate``"""

from __future__ import annotations

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from memobs.cli import options
from memobs.cli.app import ConfigFile, Db, Json
from memobs.cli.output import print_json, say
from memobs.core.errors import MemobsError


def generate(
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="The set to write, as .jsonl.")],
    target: Annotated[
        str | None,
        typer.Option(metavar="MODULE:NAME", help="A memory system to list. Default: the database."),
    ] = None,
    listing: options.Listing = None,
    owner: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this owner. Repeatable.")
    ] = None,
    count: Annotated[int, typer.Option(min=1, max=10_000, metavar="N", help="The most cases to make.")] = 200,
    model: Annotated[
        str | None, typer.Option(metavar="MODEL[@URL]", help="An LLM that writes a question for each entry.")
    ] = None,
    judge: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="What finds duplicates and contradictions, as in a scan."),
    ] = None,
    system: options.SystemName = None,
    db: Db = None,
    config_path: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Make a golden set from the store's own entries, with no labelling.

    Example: `memobs golden generate --out generated.jsonl`
    """
    from collections import Counter

    from memobs.cli.commands.golden.generating import Generating, Sources
    from memobs.files import config_file, disk
    from memobs.golden.set_file import SetFile
    from memobs.scan.options import read_options

    if out.suffix.lower() not in (".jsonl", ".ndjson"):
        raise MemobsError(f"{out}: the name must end in .jsonl")
    earlier = SetFile(out).read_to_extend()
    if earlier.cases and not earlier.generated:
        raise MemobsError(f"{out} holds labelled cases; name another file")
    path, scan = out.absolute(), read_options(config_file.load(config_path), judge=judge)
    generating = Generating(Sources(target, listing, owner or [], system, db), scan, model)
    cases = generating.cases(count, earlier.cases)
    disk.write(path, "".join(json.dumps(c.fields(), ensure_ascii=False) + "\n" for c in cases).encode())
    categories = Counter(case.category for case in cases)
    if as_json:
        print_json(
            {"file": str(out), "cases": len(cases), "by_category": categories, "notes": generating.notes}
        )
        return
    kinds = ", ".join(f"{number:,} by {category}" for category, number in categories.most_common())
    say(f"Wrote {len(cases):,} generated cases to {out}: {kinds}.", "bold")
    for note in generating.notes:
        say(f"Note: {note}", "yellow")
    say(f"Next: memobs golden run {shlex.quote(str(out))} --target {shlex.quote(target or 'MODULE:NAME')}")
