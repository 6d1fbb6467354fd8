"""What the checks have found, and one finding with its evidence."""

from __future__ import annotations

from memobs.clock import DAY
from memobs.explain.evidence import evidence_of
from memobs.explain.lookup import NotFoundError
from memobs.health import curves, findings
from memobs.health.thresholds import check_named
from memobs.server.web.panels import MAX_POINTS, board_of
from memobs.server.web.rendering import render
from memobs.server.web.request import PageRequest

_HISTORY = 14 * DAY
_BEFORE, _AFTER = 21 * DAY, 3 * DAY


def history(request: PageRequest) -> str:
    start = request.moment("since")
    start = request.now - _HISTORY if start is None else min(start, request.now)
    report = findings.episodes(request.db, request.config, start, request.now, request.system)
    return render("findings.html", request=request, report=report, start=start)


def finding(request: PageRequest) -> str:
    """Show one finding: the episode that was open at ``at``, or by default the one that is open now."""
    db, check, system = request.db, check_named(request.required("check")), request.system
    at = request.number("at")
    if at is None:
        report = findings.current(db, request.config, request.now, system)
    else:
        report = findings.episodes(db, request.config, min(at, request.now), request.now, system)
    its, segment = [f for f in report.findings if f.check == check.name], request.query.get("segment", "")
    found = min(its, key=lambda each: str(each.segment or "") != segment, default=None)
    if found is None:
        raise NotFoundError(f"{check.name} is not firing; past findings are under Findings")
    board = None
    if found.system:
        end = min(request.now, (found.end or request.now) + _AFTER)
        data = curves.read_recent_curves(db, found.system, end - found.since + _BEFORE, end, MAX_POINTS)
        board = board_of(db, request.config, data, findings.Report([found], report.statuses))
    return render("finding.html", finding=found, evidence=evidence_of(db, found), board=board)
