"""An OpenAI-shaped server on loopback, whose replies a test writes."""

import base64
import json
import math
import re
import struct
import threading
import zlib
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class HttpError(Exception):
    """As a reply, or raised by a responder or an embedder: answer with this status. Clients retry a 5xx."""

    def __init__(self, status=400):
        self.status = status


class ToolCall(NamedTuple):
    name: str
    arguments: dict


def bag_of_words(text, dimensions=256):
    """An embedding under which texts are close when they share words."""
    vector = [0.0] * dimensions
    for word in re.findall(r"\w+", text.lower()) or [""]:
        vector[zlib.crc32(word.encode()) % dimensions] += 1
    length = math.hypot(*vector)
    return [value / length for value in vector]


def prompt_of(request):
    """The text of every message in a chat request."""
    contents = [message.get("content") or "" for message in request["messages"]]
    return "\n".join(c if isinstance(c, str) else "".join(p.get("text", "") for p in c) for c in contents)


class ScriptedLLM:
    """Serves ``/chat/completions`` and ``/embeddings`` under `url`, inside a ``with`` block.

    A chat request gets the next reply queued with `say`, or else ``respond(request)``. A reply is a
    string, a dict (sent as JSON), a `ToolCall` or a list of them, or an `HttpError`. *embed* turns one
    text into a vector. Token usage is counted in words.
    """

    def __init__(self, respond=None, embed=bag_of_words):
        self.respond = respond
        self.embed = embed
        self.requests = []
        """The body of each chat request so far."""
        self._replies = deque()
        self._errors = []

    def say(self, *replies):
        self._replies.extend(replies)

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.llm = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, kind, *_):
        self._server.shutdown()
        self._server.server_close()
        # The system under test may have swallowed the failed request.
        if self._errors and kind is None:
            raise AssertionError("the scripted LLM could not answer") from self._errors[0]

    def _chat(self, request):
        self.requests.append(request)
        assert self._replies or self.respond, f"no reply is scripted for: {prompt_of(request)[-300:]}"
        reply = self._replies.popleft() if self._replies else self.respond(request)
        if isinstance(reply, HttpError):
            raise reply
        message = {"role": "assistant", "content": None}
        if isinstance(reply, ToolCall | list):
            message["tool_calls"] = [
                {
                    "id": f"call_{len(self.requests)}_{number}",
                    "type": "function",
                    "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
                }
                for number, call in enumerate([reply] if isinstance(reply, ToolCall) else reply)
            ]
        else:
            message["content"] = reply if isinstance(reply, str) else json.dumps(reply)
        read, written = len(prompt_of(request).split()), len((message["content"] or "").split())
        finish = "tool_calls" if message.get("tool_calls") else "stop"
        return {
            "id": f"chat_{len(self.requests)}",
            "object": "chat.completion",
            "created": 0,
            "model": request.get("model", "scripted"),
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
        }

    def _embeddings(self, request):
        texts = [request["input"]] if isinstance(request["input"], str) else request["input"]
        vectors = [[float(value) for value in self.embed(text)] for text in texts]
        if request.get("encoding_format") == "base64":
            vectors = [base64.b64encode(struct.pack(f"<{len(v)}f", *v)).decode() for v in vectors]
        words = sum(len(text.split()) for text in texts)
        return {
            "object": "list",
            "model": request.get("model", "scripted"),
            "data": [{"object": "embedding", "index": i, "embedding": v} for i, v in enumerate(vectors)],
            "usage": {"prompt_tokens": words, "total_tokens": words},
        }


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        llm = self.server.llm
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            status, body = 200, (llm._embeddings if self.path.endswith("/embeddings") else llm._chat)(request)
        except Exception as error:
            if not isinstance(error, HttpError):
                llm._errors.append(error)
            status, body = getattr(error, "status", 400), {"error": {"message": "a scripted failure"}}
        payload = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *_):
        pass
