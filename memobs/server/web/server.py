"""The HTTP server: ``/metrics`` and ``/healthz`` for anyone, and the page for those who may see it."""

from __future__ import annotations

import asyncio
import os
import socket
import threading
from collections.abc import Awaitable, Callable, Iterable
from http import HTTPStatus
from typing import Self

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from memobs import log
from memobs.config_file import Config
from memobs.errors import MemobsError, StoreError
from memobs.export.prometheus import ServedCollector, exposition
from memobs.server.web import site
from memobs.server.web.access import Access
from memobs.server.web.rendering import content_security_policy
from memobs.store import open_database

CLOSED = "the page is off, because the server listens beyond loopback and MEMOBS_TOKEN is not set"

MAX_WAITING = 32
"""Requests of one kind that may be in hand. More are answered 503 at once."""

_PRIVATE = [
    ("Cache-Control", "no-store"),
    ("Referrer-Policy", "no-referrer"),
    ("X-Content-Type-Options", "nosniff"),
]


class Server:
    """It listens from the moment that it is made, and answers during `serve_forever`."""

    def __init__(
        self,
        host: str,
        port: int,
        location: str,
        config: Config,
        token: str | None = None,
        allowed_hosts: Iterable[str] = (),
    ) -> None:
        self._location, self._config = location, config
        self._collector = ServedCollector(location, config)
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self._socket = socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise MemobsError(f"cannot listen on {host}:{port}: {cause}; see --host and --port") from None
        address, port, *_ = self._socket.getsockname()
        self.access = Access(address, token, [host, *allowed_hosts])
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        self._page_in_turn = _limited(self._page, at_once=4)
        routes = [
            Route("/metrics", _limited(self._metrics, at_once=1)),
            Route("/healthz", _limited(self._health, at_once=1)),
            Route("/{page:path}", self._guarded_page),
        ]
        # No access log: a line for every scrape would bury the warnings, and a search holds memory text.
        options = uvicorn.Config(
            Starlette(routes=routes),
            headers=_PRIVATE,
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=2,
        )
        self._uvicorn = uvicorn.Server(options)

    def serve_forever(self) -> None:
        stopping = threading.Event()
        threading.Thread(target=self._collector.keep_checks_fresh, args=[stopping], daemon=True).start()
        try:
            self._uvicorn.run([self._socket])
        finally:
            stopping.set()

    def shutdown(self) -> None:
        self._uvicorn.should_exit = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._socket.close()

    def _metrics(self, request: Request) -> Response:
        return Response(exposition(self._collector.collect()), media_type="text/plain; version=0.0.4")

    def _health(self, request: Request) -> Response:
        try:
            open_database(self._location).close()
        except StoreError:
            return PlainTextResponse("the database cannot be read\n", HTTPStatus.SERVICE_UNAVAILABLE)
        return PlainTextResponse("ok\n")

    async def _guarded_page(self, request: Request) -> Response:
        if self.access.closed:
            return PlainTextResponse(f"{CLOSED}\n", HTTPStatus.FORBIDDEN)
        if not self.access.knows_host(request.headers.get("Host")):
            return PlainTextResponse(
                "this host name is not known; add it with --allow-host\n", HTTPStatus.FORBIDDEN
            )
        if not self.access.admits(request.headers.get("Authorization")):
            return PlainTextResponse(
                "give MEMOBS_TOKEN as the password, with any user name, or as a bearer token\n",
                HTTPStatus.UNAUTHORIZED,
                {"WWW-Authenticate": 'Basic realm="memobs", charset="UTF-8"'},
            )
        return await self._page_in_turn(request)

    def _page(self, request: Request) -> Response:
        status, html = site.answer(
            self._location,
            self._config,
            request.scope["path"],
            request.scope["query_string"].decode("latin-1"),
        )
        policy = f"{content_security_policy()}; frame-ancestors 'none'"
        return HTMLResponse(html, status, {"Content-Security-Policy": policy})


def _limited(answer: Callable[[Request], Response], at_once: int) -> Callable[[Request], Awaitable[Response]]:
    """Answer on a thread, a few requests at a time, since each takes a database connection."""
    turns, waiting = asyncio.Semaphore(at_once), set[object]()

    async def endpoint(request: Request) -> Response:
        if len(waiting) >= MAX_WAITING:
            return PlainTextResponse(
                "too many requests\n", HTTPStatus.SERVICE_UNAVAILABLE, {"Retry-After": "5"}
            )
        waiting.add(ticket := object())
        try:
            async with turns:
                if await request.is_disconnected():
                    return Response(status_code=HTTPStatus.REQUEST_TIMEOUT)
                return await run_in_threadpool(answer, request)
        except Exception as error:
            log.bug(error, "answering a request")
            return PlainTextResponse("internal error\n", HTTPStatus.INTERNAL_SERVER_ERROR)
        finally:
            waiting.discard(ticket)

    return endpoint
