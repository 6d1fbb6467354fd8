"""The HTTP server: ``/metrics`` and ``/healthz`` for anyone, and the page for those who may see it."""

from __future__ import annotations

import socket
from collections.abc import Iterable, Mapping
from contextlib import suppress
from email.message import Message
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from types import MappingProxyType
from typing import Any, NamedTuple

from memobs import log
from memobs.config import Config
from memobs.errors import MemobsError, StoreError
from memobs.export.prometheus import Collector, exposition
from memobs.store import open_database
from memobs.web import site
from memobs.web.access import Access
from memobs.web.rendering import content_security_policy

CLOSED = "the page is off, because the server listens beyond loopback and MEMOBS_TOKEN is not set"

_PRIVATE = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Response(NamedTuple):
    status: HTTPStatus
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    headers: Mapping[str, str] = MappingProxyType({})


class Server(ThreadingHTTPServer):
    def __init__(
        self,
        host: str,
        port: int,
        location: str,
        config: Config,
        token: str | None = None,
        allowed_hosts: Iterable[str] = (),
    ) -> None:
        self.location, self.config = location, config
        self.collector = Collector(location, config)
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise MemobsError(
                f"cannot listen on {host}:{port}: {error.strerror}; see --host and --port"
            ) from None
        self.access = Access(str(self.server_address[0]), token, [host, *allowed_hosts])
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.server_address[1]}"

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's own also asks DNS for this machine's name.

    def respond(self, target: str, headers: Message) -> Response:
        path, _, query = target.partition("?")
        if path == "/metrics":
            body = exposition(self.collector.collect())
            return Response(HTTPStatus.OK, body, "text/plain; version=0.0.4; charset=utf-8")
        if path == "/healthz":
            try:
                open_database(self.location).close()
            except StoreError:
                return Response(HTTPStatus.SERVICE_UNAVAILABLE, b"the database cannot be read\n")
            return Response(HTTPStatus.OK, b"ok\n")
        return self._refusal(headers) or self._page(path, query)

    def _refusal(self, headers: Message) -> Response | None:
        if self.access.closed:
            return Response(HTTPStatus.FORBIDDEN, f"{CLOSED}\n".encode())
        if not self.access.knows_host(headers["Host"]):
            return Response(HTTPStatus.FORBIDDEN, b"this host name is not known; add it with --allow-host\n")
        if not self.access.admits(headers["Authorization"]):
            return Response(
                HTTPStatus.UNAUTHORIZED,
                b"give MEMOBS_TOKEN as the password, with any user name, or as a bearer token\n",
                headers={"WWW-Authenticate": 'Basic realm="memobs", charset="UTF-8"'},
            )
        return None

    def _page(self, path: str, query: str) -> Response:
        status, html = site.answer(self.location, self.config, path, query)
        policy = {"Content-Security-Policy": f"{content_security_policy()}; frame-ancestors 'none'"}
        return Response(status, html.encode(), "text/html; charset=utf-8", policy)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30

    def do_GET(self) -> None:
        try:
            response = self.server.respond(self.path, self.headers)
        except Exception as error:
            log.bug(error, "answering a request")
            response = Response(HTTPStatus.INTERNAL_SERVER_ERROR, b"internal error\n")
        self._send(response)

    do_HEAD = do_GET

    def do_POST(self) -> None:
        self._send(Response(HTTPStatus.METHOD_NOT_ALLOWED, b"read-only\n", headers={"Allow": "GET, HEAD"}))

    do_PUT = do_PATCH = do_DELETE = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        """A line for every scrape would bury the warnings, and a search would put memory text in the log."""

    def _send(self, response: Response) -> None:
        content = {"Content-Type": response.content_type, "Content-Length": str(len(response.body))}
        with suppress(ConnectionError):  # The reader has moved on to another page.
            self.send_response(response.status)
            for name, value in {**content, **_PRIVATE, **response.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(response.body)
