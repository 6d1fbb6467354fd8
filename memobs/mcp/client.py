"""The official memory server as the target of a golden set."""

from __future__ import annotations

import json
import subprocess
import threading
import weakref
from collections.abc import Sequence
from typing import Any

from memobs.core.errors import MemobsError
from memobs.core.events import Hit
from memobs.mcp import graph
from memobs.mcp.proxy import located
from memobs.mcp.results import failure_in, value_of

_HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "memobs", "version": "1"},
}


class GraphServer:
    """Starts the server, and only reads from it. The server ends when this object does."""

    def __init__(self, command: Sequence[str]) -> None:
        if not command:
            raise MemobsError("give the server's command after `mcp --`")
        self._name, self._lock, self._id = command[0], threading.Lock(), 0
        try:
            self._server = subprocess.Popen(located(command), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        except OSError as error:
            raise MemobsError(f"cannot run {command[0]}: {error.strerror}") from None
        weakref.finalize(self, _end, self._server)

    def search(self, query: str, owner: str | None, k: int) -> list[Hit]:
        """The server does not rank, so these are its first *k*. An *owner* is an entity."""
        return [hit for hit in self._tool("search_nodes", query=query) if owner in (None, hit.owner)][:k]

    def listing(self, owner: str | None) -> list[Hit]:
        return [hit for hit in self._tool("read_graph") if owner in (None, hit.owner)]

    def _tool(self, name: str, **arguments: Any) -> list[Hit]:
        with self._lock:
            if not self._id:
                self._request("initialize", _HELLO)
                self._send(method="notifications/initialized")
            return graph.entries_of(
                value_of(self._request("tools/call", {"name": name, "arguments": arguments}))
            )

    def _request(self, method: str, params: Any) -> Any:
        assert self._server.stdout
        self._id += 1
        self._send(id=self._id, method=method, params=params)
        for line in self._server.stdout:
            reply = json.loads(line) if line.startswith(b"{") else {}
            if reply.get("id") == self._id and "method" not in reply:
                if failure := failure_in(reply):
                    raise MemobsError(f"{self._name} answered: {failure.message}")
                return reply["result"]
        raise MemobsError(f"{self._name} ended without answering")

    def _send(self, **message: Any) -> None:
        assert self._server.stdin
        self._server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self._server.stdin.flush()


def _end(server: subprocess.Popen[bytes]) -> None:
    try:
        server.communicate(timeout=2)  # That closes its input, which is how a server is asked to end.
    except subprocess.TimeoutExpired:
        server.kill()
