"""Turns: the list, and one explained."""

from __future__ import annotations

from memobs.explain import lookup
from memobs.explain.story import story_of
from memobs.scan.options import read_options
from memobs.server.web.rendering import render
from memobs.server.web.request import FormError, Page, PageRequest
from memobs.store import StoredTurn, TurnFilter, TurnResult, turns

SEARCHED_EVENTS = 200_000
"""Text has no index, so one search reads only this many events, and then offers a link to go on."""


def listing(request: PageRequest) -> str:
    try:
        page, stopped_at = _search(request)
    except FormError as error:
        request.mistakes.append(str(error))
        page, stopped_at = Page([], 1, False), None
    return render("turns.html", request=request, page=page, stopped_at=stopped_at, outcomes=list(TurnResult))


def _search(request: PageRequest) -> tuple[Page[StoredTurn], int | None]:
    wanted = TurnFilter(
        request.name("owner"),
        request.system,
        *request.period("since", "until"),
        request.text_match("text"),
        request.choice("outcome", TurnResult),
        (request.segment,) if request.segment else (),
    )
    stopped_at = None
    if wanted.owner is None and (wanted.text or wanted.system or wanted.tags):
        reach = turns.reach(request.db, wanted.until, SEARCHED_EVENTS)
        if reach is not None and reach > (wanted.since or 0):
            stopped_at, wanted = reach, wanted._replace(since=reach)
    return request.page_of(turns.search(request.db, wanted)), stopped_at


def turn(request: PageRequest) -> str:
    found = lookup.turn(request.db, request.required("id"), request.query.get("owner", "").strip() or None)
    expected, options = request.text_match("expect"), read_options(request.config)
    story = story_of(request.db, found, expected, request.name("owner"), options)
    return render("turn.html", request=request, story=story, turn=found)
