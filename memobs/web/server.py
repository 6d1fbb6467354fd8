"""The HTTP server and its routes."""

from __future__ import annotations

import socket
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from memobs import log
from memobs.config import Config
from memobs.errors import MemobsError, StoreError
from memobs.export.prometheus import Collector, exposition
from memobs.store import open_database


class Response(NamedTuple):
    status: HTTPStatus
    body: bytes
    content_type: str = "text/plain; charset=utf-8"


class Server(ThreadingHTTPServer):
    def __init__(self, host: str, port: int, location: str, config: Config) -> None:
        self.location, self.config = location, config
        self.collector = Collector(location, config)
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise MemobsError(
                f"cannot listen on {host}:{port}: {error.strerror}; see --host and --port"
            ) from None
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.server_address[1]}"

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's own also asks DNS for this machine's name.

    def respond(self, path: str) -> Response:
        if path == "/metrics":
            body = exposition(self.collector.collect())
            return Response(HTTPStatus.OK, body, "text/plain; version=0.0.4; charset=utf-8")
        if path == "/healthz":
            try:
                open_database(self.location).close()
            except StoreError:
                return Response(HTTPStatus.SERVICE_UNAVAILABLE, b"the database cannot be read\n")
            return Response(HTTPStatus.OK, b"ok\n")
        return Response(HTTPStatus.NOT_FOUND, b"not found\n")


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30

    def do_GET(self) -> None:
        try:
            response = self.server.respond(urlsplit(self.path).path)
        except Exception as error:
            log.bug(error, "answering a request")
            response = Response(HTTPStatus.INTERNAL_SERVER_ERROR, b"internal error\n")
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(response.body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(response.body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """A line for every scrape would bury the warnings."""
