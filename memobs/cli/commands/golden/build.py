"""``memobs golden mine``, ``add`` and ``validate``"""

from __future__ import annotations

import os
import shlex
from contextlib import ExitStack
from typing import Annotated

import typer

from memobs.cli import options
from memobs.cli.app import Db, Json, System, connect, location
from memobs.cli.options import (
    DEFAULT_SET,
    TARGET_HELP,
    ColumnNames,
    Encoding,
    K,
    Listing,
    SetPath,
    Sheet,
    SystemName,
)
from memobs.cli.output import print_json, say
from memobs.core import clock
from memobs.core.errors import MemobsError
from memobs.targets.defaults import DEFAULT_K
from memobs.text.times import parse_span


def mine(
    file: SetPath = DEFAULT_SET,
    count: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="How many queries to pick.")] = 50,
    since: Annotated[str, typer.Option(metavar="WHEN", help="A time, or a duration ago.")] = "90d",
    system: System = None,
    encoding: Encoding = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Pick varied queries from recorded traffic, as drafts for `memobs golden label`.

    Example: `memobs golden mine golden.jsonl --count 50`
    """
    from memobs.golden import mining
    from memobs.golden.drafts import DraftsFile
    from memobs.golden.set_file import SetFile

    cases, drafts = SetFile(file, encoding).read_to_extend().cases, DraftsFile.beside(file)
    known = [case.query for case in cases] + [draft.query for draft in drafts.drafts]
    now = clock.now()
    with connect(db) as database, database.reading():
        new = mining.mine(database, system, now - parse_span(since, now), count, known)
    if new:
        drafts.drafts += new
        drafts.save()
    if as_json:
        print_json(
            {"file": str(drafts.path), "drafts": [draft.model_dump(exclude={"state"}) for draft in new]}
        )
    elif new:
        say(f"Drafts added to {drafts.path}: {len(new)}. Next: memobs golden label {shlex.quote(str(file))}")
    else:
        say("Nothing new: every recorded query is like one that the set or its drafts have already.")


def add(
    turn: Annotated[str, typer.Option(metavar="ID", help="The turn that went wrong.")],
    file: SetPath = DEFAULT_SET,
    expect: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="What should have come back.")
    ] = None,
    expect_id: Annotated[list[str] | None, typer.Option(metavar="ID", help="The same, by id.")] = None,
    forbid: Annotated[list[str] | None, typer.Option(metavar="TEXT", help="What should not have.")] = None,
    forbid_id: Annotated[list[str] | None, typer.Option(metavar="ID", help="The same, by id.")] = None,
    category: Annotated[str | None, typer.Option(metavar="NAME", help="The case's category.")] = None,
    query: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Which search, if the turn made several.")
    ] = None,
    owner: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose, if owners share turn ids.")
    ] = None,
    encoding: Encoding = None,
    db: Db = None,
) -> None:
    """Turn a production failure into a case. With nothing to expect or forbid, it becomes a draft.

    Example: `memobs golden add golden.jsonl --turn t-17 --expect "moved to Lisbon" --forbid "lives in Paris"`
    """
    from memobs.golden import mining
    from memobs.golden.cases import default_id
    from memobs.golden.drafts import Candidate, DraftsFile
    from memobs.golden.set_file import SetFile

    def named(texts: list[str] | None, ids: list[str] | None) -> list[Candidate]:
        if not all(name.strip() for name in [*(texts or ()), *(ids or ())]):
            raise MemobsError("what is expected or forbidden cannot be blank")
        return [Candidate(text=text) for text in texts or ()] + [Candidate(id=id) for id in ids or ()]

    expected, forbidden = named(expect, expect_id), named(forbid, forbid_id)
    set_file = SetFile(file, encoding)
    with connect(db) as database, database.reading():
        draft = mining.draft_of_turn(database, turn, owner, query)
    draft.category = category
    for case in set_file.read_to_extend().cases:
        if default_id(case.query, case.owner) == draft.id:
            raise MemobsError(f"{case.place} has this query for this owner already; edit that case")
    if expected or forbidden:
        set_file.append(draft.as_case(expected, forbidden))
        say(f"Added {draft.id} to {file}: {draft.query}")
    else:
        drafts = DraftsFile.beside(file)
        drafts.drafts = [draft, *(other for other in drafts.drafts if other.id != draft.id)]
        drafts.save()
        say(f"Added a draft to {drafts.path}. Next: memobs golden label {shlex.quote(str(file))}")


def validate(
    file: SetPath = DEFAULT_SET,
    k: K = DEFAULT_K,
    target: Annotated[str | None, typer.Option(metavar="MODULE:NAME", help=TARGET_HELP)] = None,
    listing: Listing = None,
    system: SystemName = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 on advice too.")] = False,
    encoding: Encoding = None,
    sheet: Sheet = None,
    column: ColumnNames = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Find repeats, vanished ids, a k that covers the store, and missing kinds of case. Exit 1 on a problem.

    Example: `memobs golden validate golden.jsonl --k 5`
    """
    from memobs.cli.hosting import exit_command, hosted
    from memobs.golden import validation
    from memobs.golden.contents import read_contents
    from memobs.golden.runner import Runner
    from memobs.store import system_meant

    golden_set = options.set_file(file, encoding, sheet, column).read()
    with ExitStack() as stack:
        recorded = db or "://" in location(db) or os.path.exists(location(db))
        database = stack.enter_context(connect(db)) if recorded else None
        runner = Runner(stack.enter_context(hosted(target, listing)), k) if target or listing else None
        contents = read_contents(golden_set.cases, runner, database, system_meant(database, system))
        findings = validation.validate(golden_set, k, contents)
    problems = sum(finding.severity == "problem" for finding in findings)
    if as_json:
        print_json({"cases": len(golden_set.cases), "findings": [finding._asdict() for finding in findings]})
    else:
        for finding in findings:
            style = "red" if finding.severity == "problem" else ""
            say(f"{finding.severity.capitalize()}: {finding.summary}", style)
        say(
            f"Cases: {len(golden_set.cases)}. Problems: {problems}. Advice: {len(findings) - problems}.",
            "bold",
        )
    exit_command(not (findings if strict else problems), runner.caller if runner else None)
