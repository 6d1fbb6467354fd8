"""What the checks have found, and one finding with its evidence."""

from __future__ import annotations

from memobs import store
from memobs.core.clock import DAY, HOUR
from memobs.explain.lookup import NotFoundError, evidence_of
from memobs.health import curves, findings
from memobs.health.thresholds import check_named
from memobs.server.web.panels import MAX_POINTS, board_of
from memobs.server.web.rendering import render
from memobs.server.web.request import PageRequest

_SHARES = ("baseline", "observed", "share", "limit", "lower", "upper")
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
        others = [each for each in report.findings if each is not found and each.end is None]
        statuses = [] if found.end else report.statuses  # Today's baseline is not that of its time.
        board = board_of(db, request.config, data, findings.Report([*others, found], statuses))
    acceptances = store.findings.acceptances(db, found.system)
    times = [each.at for key in found.keys or [check.name] for each in acceptances.get(key, ())]
    accepted = found.end is not None and any(abs(at - found.end) <= HOUR for at in times)
    evidence = evidence_of(db, found)
    return render(
        "finding.html", finding=found, evidence=evidence, board=board, accepted=accepted, figure=_figure
    )


def _figure(name: str, value: object) -> str:
    """A finding's numbers carry no unit, so a share is known by its name and its size."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value).replace("_", " ") if name == "signal" else str(value)
    if isinstance(value, float) and 0 <= value <= 1 and name in _SHARES:
        return f"{value:.1%}"
    return f"{value:,.0f}" if abs(value) >= 10 or value == round(value) else f"{value:.2f}"
