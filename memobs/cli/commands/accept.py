"""``memobs accept``"""

from __future__ import annotations

from typing import Annotated

import typer

from memobs import store
from memobs.cli.app import WATCH, ConfigFile, Db, System, app, connect
from memobs.cli.output import say
from memobs.cli.render.findings import require_system
from memobs.core import clock
from memobs.core.errors import MemobsError


@app.command(rich_help_panel=WATCH)
def accept(
    name: Annotated[
        str, typer.Argument(metavar="CHECK", help="The check that has a finding.")
    ] = "noop_drift",
    segment: Annotated[
        str | None, typer.Option(metavar="TAG=VALUE", help="Which finding, if several are open; or `all`.")
    ] = None,
    system: System = None,
    db: Db = None,
    config_path: ConfigFile = None,
) -> None:
    """Accept an open finding as the new normal. It ends, and a check with a baseline learns it anew.

    Example: `memobs accept noop_drift --system support`
    """
    from memobs.files import config_file
    from memobs.health import findings
    from memobs.health.thresholds import check_named

    now, loaded = clock.now(), config_file.load(config_path)
    check = check_named(name)
    if not check.learns and not check.optional:
        raise MemobsError(
            f"{name} has limits and no baseline; set them under [checks.{name}] in {loaded.path}"
        )
    with connect(db) as database:
        require_system(database, system)
        findings.save_open(database, loaded, now)
        found = [f for f in findings.current(database, loaded, now, system).findings if f.check == name]
        if not found:
            raise MemobsError(f"{name} has no open finding to accept; `memobs check` lists those that do")
        if len(systems := sorted({finding.system for finding in found})) > 1:
            raise MemobsError(f"{name} is open on {', '.join(systems)}; choose with --system")
        places = [str(finding.segment or "none") for finding in found]
        if segment not in ("all", *places) and (segment or len(found) > 1):
            raise MemobsError(f"choose with --segment from {', '.join(places)}, or give --segment all")
        for finding in (f for f, place in zip(found, places, strict=True) if segment in (None, "all", place)):
            for key in finding.keys:
                store.findings.accept(database, finding.system, key, store.Acceptance(now, finding.since))
            say(f"Accepted as normal for {finding.system}: {finding.summary}")
