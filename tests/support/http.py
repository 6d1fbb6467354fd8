"""A loopback HTTP server that answers with a function."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple


class Request(NamedTuple):
    method: str
    path: str
    headers: Any
    body: bytes


@contextmanager
def answering(respond, tls=None):
    """Yields the URL. *respond* gives a status and a body of protobuf bytes, HTML text or JSON values."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            received = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body = respond(Request(self.command, self.path, self.headers, received))
            if isinstance(body, bytes):
                kind = "application/x-protobuf"
            elif isinstance(body, str):
                kind, body = "text/html", body.encode()
            else:
                kind, body = "application/json", json.dumps(body).encode()
            with suppress(OSError):  # The client may have given up.
                self.send_response(status)
                self.send_header("Content-Type", kind)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        do_POST = do_PUT = do_DELETE = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls is not None:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
