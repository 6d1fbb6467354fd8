"""The values of one tag, side by side."""

from __future__ import annotations

from collections import Counter

from memobs.core.clock import DAY
from memobs.core.errors import MemobsError
from memobs.core.tags import Segment
from memobs.explain.lookup import NotFoundError
from memobs.health import comparison
from memobs.server.web.rendering import render
from memobs.server.web.request import PageRequest
from memobs.store import rollups

_DEFAULT = 14 * DAY


def by_tag(request: PageRequest) -> str:
    if not request.systems:
        raise NotFoundError("nothing has been recorded yet")
    db, now, system = request.db, request.now, request.system or request.systems[0]
    names = sorted({segment.name for segment in choices(request, system, 0, now + 1)})
    tag, found = request.query.get("by") or min(names, key=lambda name: name != "release", default=""), []
    try:
        start = min(request.moment("since") or now - _DEFAULT, now)
        if tag:
            found = comparison.by_tag(
                db, request.config, system, tag, request.query.get("against"), start, now
            )
    except MemobsError as error:
        request.mistakes.append(str(error))
    return render("compare.html", request=request, tag=tag, names=names, comparisons=found)


def choices(request: PageRequest, system: str, start: int, end: int) -> list[Segment]:
    """The segments in use. A tag with one value is left out, since there is nothing to tell it from."""
    segments = [seen.segment for seen in rollups.segments(request.db, system, start, end)]
    values = Counter(segment.name for segment in segments)
    return [segment for segment in segments if values[segment.name] > 1]
