"""The front page: the open findings, then the curves."""

from __future__ import annotations

from memobs import clock
from memobs.errors import MemobsError
from memobs.health import curves, findings
from memobs.health.curves import Curves
from memobs.server.web.pages.evaluations import evaluations_of
from memobs.server.web.panels import MAX_POINTS, board_of
from memobs.server.web.rendering import render
from memobs.server.web.request import PageRequest

RANGES = ("1h", "6h", "1d", "7d", "6w", "90d", "1y")
DEFAULT_RANGE = "6w"


def overview(request: PageRequest) -> str:
    report = findings.current(request.db, request.config, request.now, with_examples=False)
    if not request.systems:
        return render("start.html", database=request.db.name, report=report)
    # By default show a system that has a finding, since the reader most likely came for it.
    system = request.system or next((f.system for f in report.findings if f.system), request.systems[0])
    custom = "from" in request.query or "to" in request.query
    return render(
        "overview.html",
        request=request,
        report=report,
        board=board_of(request.db, request.config, _curves(request, system), report),
        evaluations=evaluations_of(request.db, system, request.now),
        ranges=RANGES,
        range=None if custom else request.query.get("range", DEFAULT_RANGE),
    )


def _curves(request: PageRequest, system: str) -> Curves:
    span = clock.parse_duration(request.query.get("range", DEFAULT_RANGE))
    start, end = request.moment("from"), request.moment("to")
    if start is None and end is None:
        return curves.read_recent_curves(request.db, system, span, request.now, MAX_POINTS)
    end = request.now if end is None else end
    start = max(0, end - span) if start is None else start
    if start >= end:
        raise MemobsError("the range must begin before it ends")
    return curves.read_curves(request.db, system, start, end, MAX_POINTS)
