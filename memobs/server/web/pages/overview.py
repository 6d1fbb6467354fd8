"""The front page: the open findings, then the curves."""

from __future__ import annotations

from dataclasses import replace

from memobs.core import clock
from memobs.core.clock import HOUR
from memobs.health import curves, findings
from memobs.health.curves import Curves
from memobs.server.web.pages.compare import choices
from memobs.server.web.pages.evaluations import evaluations_of
from memobs.server.web.panels import MAX_POINTS, board_of, during
from memobs.server.web.rendering import render
from memobs.server.web.request import FormError, PageRequest

RANGES = ("1h", "6h", "1d", "7d", "6w", "90d", "1y")
DEFAULT_RANGE = "6w"


def overview(request: PageRequest) -> str:
    report = findings.current(request.db, request.config, request.now, with_examples=False)
    if not request.systems:
        return render("start.html", database=request.db.name, report=report)
    # By default show a system that has a finding, since the reader most likely came for it.
    system = request.system or next((f.system for f in report.findings if f.system), request.systems[0])
    try:
        data = _curves(request, system)
    except FormError as error:
        request.mistakes.append(str(error))
        data = _curves(replace(request, query={}), system)
    is_past = data.end <= request.now - HOUR
    # For a range that ends now, the open findings will do. Replaying the checks over it again is slow.
    shaded = during(request.db, request.config, data, request.now) if is_past else report
    segments = choices(request, system, data.start, data.end)
    return render(
        "overview.html",
        request=request,
        report=report,
        board=board_of(request.db, request.config, data, shaded),
        evaluations=evaluations_of(request.db, data, request.now),
        segments=sorted({*segments, *filter(None, [data.segment])}),
        ranges=RANGES,
        range=None if {"from", "to"} & request.query.keys() else request.query.get("range", DEFAULT_RANGE),
    )


def _curves(request: PageRequest, system: str) -> Curves:
    span, segment = clock.parse_duration(request.query.get("range", DEFAULT_RANGE)), request.segment
    start, end = request.period("from", "to")
    if start is None and end is None:
        return curves.read_recent_curves(request.db, system, span, request.now, MAX_POINTS, segment)
    end = min(request.now if end is None else end, request.now)
    start = max(0, end - span) if start is None else start
    if start > end:
        raise FormError("the range must begin before it ends, and not in the future")
    return curves.read_curves(request.db, system, start, end, MAX_POINTS, segment)
