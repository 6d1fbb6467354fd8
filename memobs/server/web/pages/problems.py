"""What is wrong with the store's contents, by the rules and by the verdicts of the last scan."""

from __future__ import annotations

from memobs.explain.lookup import NotFoundError
from memobs.health import curves
from memobs.scan.options import WORDS, read_options, tools_for
from memobs.scan.report import Cleanup, ScanReport, shown_entries
from memobs.scan.scanner import Scanner
from memobs.server.web.rendering import render
from memobs.server.web.request import PageRequest
from memobs.store import Measure, Sums, rollups, scans

_OWNERS, _SHOWN = 20, 20


def listing(request: PageRequest) -> str:
    if not request.systems:
        raise NotFoundError("nothing has been recorded yet")
    db, system, owner = request.db, request.system or request.systems[0], request.name("owner")
    owners = [owner] if owner else scans.owners_with_problems(db, system, _OWNERS)
    scanner = Scanner(db, tools_for(read_options(request.config, judge=WORDS)))
    report = ScanReport(system, request.now, WORDS, True)
    report.add(scanner.scan(system, scans.live_entries(db, system, owners), inherit=True))
    sums = rollups.totals(db).get(system, Sums())
    counts = {
        "Duplicates": sums.of(Measure.COPIES),
        "Contradicted": None if curves.contradiction_ratio(sums) is None else sums.of(Measure.OUTDATED),
        "Junk": sums.of(Measure.JUNK) if sums.of(Measure.SCANS) else None,
        "Secrets": sums.of(Measure.SECRETS),
    }
    return render(
        "problems.html",
        request=request,
        system=system,
        entries=curves.entries(sums),
        counts=counts,
        report=report,
        partial=len(owners) == _OWNERS,
        action_for=Cleanup(report.problems).action,
        shown_entries=shown_entries,
        most=_SHOWN,
    )
