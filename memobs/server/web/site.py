"""Which page answers which path."""

from __future__ import annotations

from collections.abc import Callable
from http import HTTPStatus

from starlette.requests import Request
from starlette.responses import HTMLResponse

from memobs.core import clock
from memobs.core.errors import MemobsError, StoreError
from memobs.explain.lookup import NotFoundError
from memobs.files.config_file import Config
from memobs.server.web.pages import compare, evaluations, findings, memories, overview, problems, turns
from memobs.server.web.rendering import content_security_policy, render
from memobs.server.web.request import PageRequest
from memobs.store import open_database

# All at one level, so that links are relative and the page works under a proxy's prefix.
PAGES: dict[str, Callable[[PageRequest], str]] = {
    "/": overview.overview,
    "/findings": findings.history,
    "/finding": findings.finding,
    "/compare": compare.by_tag,
    "/problems": problems.listing,
    "/turns": turns.listing,
    "/turn": turns.turn,
    "/memories": memories.listing,
    "/memory": memories.memory,
    "/write": memories.write,
    "/evaluations": evaluations.listing,
    "/golden": evaluations.golden_run,
    "/task": evaluations.task_run,
}


def answer(location: str, config: Config, request: Request) -> HTMLResponse:
    """Render the page that *request* asks for, or the error page."""
    headers = {"Content-Security-Policy": f"{content_security_policy()}; frame-ancestors 'none'"}
    # A form sends its empty fields too, and they mean "any".
    query = {key: value for key, value in request.query_params.multi_items() if value}
    try:
        if (page := PAGES.get(request.scope["path"])) is None:
            raise NotFoundError("there is no such page")
        with open_database(location) as db, db.reading():
            asked = PageRequest(db, config, clock.now(), query)
            return HTMLResponse(
                page(asked), HTTPStatus.BAD_REQUEST if asked.mistakes else HTTPStatus.OK, headers
            )
    except MemobsError as error:
        status = _status_of(error)
        return HTMLResponse(render("error.html", status=status, message=str(error)), status, headers)


def _status_of(error: MemobsError) -> HTTPStatus:
    if isinstance(error, NotFoundError):
        return HTTPStatus.NOT_FOUND
    return HTTPStatus.SERVICE_UNAVAILABLE if isinstance(error, StoreError) else HTTPStatus.BAD_REQUEST
