"""A webhook on loopback, which keeps what it accepts."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer


class Receiver(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hooks/T0/hush-hush"
        self.status, self.retry_after = 200, 0
        self.messages = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.status == 200:
            self.server.messages.append(message)
        self.send_response(self.server.status)
        self.send_header("Content-Length", "0")
        self.send_header("Retry-After", str(self.server.retry_after))
        self.end_headers()

    def log_message(self, *_):
        pass
