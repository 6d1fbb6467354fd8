"""Which page answers which path."""

from __future__ import annotations

from collections.abc import Callable
from http import HTTPStatus
from urllib.parse import parse_qsl

from memobs import clock
from memobs.config_file import Config
from memobs.errors import MemobsError, StoreError
from memobs.explain.lookup import NotFoundError
from memobs.server.web.pages import evaluations, findings, memories, overview, turns
from memobs.server.web.rendering import render
from memobs.server.web.request import Request
from memobs.store import open_database

# All at one level, so that links are relative and the page works under a proxy's prefix.
PAGES: dict[str, Callable[[Request], str]] = {
    "/": overview.overview,
    "/findings": findings.history,
    "/finding": findings.finding,
    "/turns": turns.listing,
    "/turn": turns.turn,
    "/memories": memories.listing,
    "/memory": memories.memory,
    "/write": memories.write,
    "/evaluations": evaluations.listing,
    "/golden": evaluations.golden_run,
    "/task": evaluations.task_run,
}


def answer(location: str, config: Config, path: str, query: str) -> tuple[HTTPStatus, str]:
    try:
        if path not in PAGES:
            raise NotFoundError("there is no such page")
        with open_database(location) as db, db.reading():
            return HTTPStatus.OK, PAGES[path](Request(db, config, clock.now(), dict(parse_qsl(query))))
    except MemobsError as error:
        status = _status_of(error)
        return status, render("error.html", status=status, message=str(error))


def _status_of(error: MemobsError) -> HTTPStatus:
    if isinstance(error, NotFoundError):
        return HTTPStatus.NOT_FOUND
    return HTTPStatus.SERVICE_UNAVAILABLE if isinstance(error, StoreError) else HTTPStatus.BAD_REQUEST
