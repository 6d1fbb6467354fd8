"""Running a server, and passing every byte between it and its client. A copy of each goes to a listener."""

from __future__ import annotations

import os
import queue
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from memobs.capture import outlet
from memobs.core import clock
from memobs.core.errors import MemobsError

MAX_MESSAGE = 64 * 2**20
"""The most bytes that may wait for the listener. A message beyond that is passed on, and not recorded."""

_CHUNK = 2**16
_DRAIN_TIMEOUT = 2.0
"""Seconds for which output is waited for once the server has ended."""


class Transmission(NamedTuple):
    from_client: bool
    at: int
    line: bytes


class _Copies:
    """Hands whole lines to the listener, on a thread that the two directions never wait for."""

    def __init__(self, listen: Callable[[Transmission], None]) -> None:
        self._listen = listen
        self._messages: queue.SimpleQueue[Transmission | None] = queue.SimpleQueue()
        self._put, self._taken = {True: 0, False: 0}, 0
        self._thread = threading.Thread(target=self._run, name="memobs-mcp", daemon=True)
        self._thread.start()

    def put(self, message: Transmission) -> None:
        if sum(self._put.values()) - self._taken + len(message.line) > MAX_MESSAGE:
            # The call that a reply belongs to is recorded as unknown, and a request leaves no other trace.
            outlet.lost["buffer_full"] += message.from_client
            outlet.wake()
        else:
            self._put[message.from_client] += len(message.line)
            self._messages.put(message)

    def close(self) -> None:
        self._messages.put(None)
        self._thread.join(_DRAIN_TIMEOUT)

    def _run(self) -> None:
        while message := self._messages.get():
            try:
                self._listen(message)
            except Exception as error:
                outlet.swallow(error, "reading a message of an MCP server")
            self._taken += len(message.line)


class _Pump:
    """Copies one direction until either end is closed, and then calls *close* to tell the server."""

    def __init__(
        self, source: int, target: int, from_client: bool, copies: _Copies, close: Callable[[], None]
    ) -> None:
        self._source, self._target, self._close = source, target, close
        self._from_client, self._copies = from_client, copies
        self._writing = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def finish(self) -> None:
        """Wait only while bytes are on their way, since a child of the server's may keep the pipe open."""
        self._thread.join(_DRAIN_TIMEOUT)
        while self._thread.is_alive() and self._writing:
            self._thread.join(_DRAIN_TIMEOUT)

    def _run(self) -> None:
        unfinished = bytearray()
        with suppress(OSError):
            while chunk := os.read(self._source, _CHUNK):
                # The copy is queued first, so that a request is always read before its reply.
                *ends, rest = chunk.split(b"\n")
                for end in ends:
                    self._copies.put(Transmission(self._from_client, clock.now(), bytes(unfinished) + end))
                    unfinished.clear()
                if len(unfinished) <= MAX_MESSAGE:
                    unfinished += rest
                self._writing, left = True, memoryview(chunk)
                while left:
                    left = left[os.write(self._target, left) :]
                self._writing = False
        self._close()


def located(command: Sequence[str]) -> list[str]:
    """The command with its program's whole path. On Windows, ``npx`` is found only as ``npx.cmd``."""
    return [shutil.which(command[0]) or command[0], *command[1:]]


def start_server(command: Sequence[str], bufsize: int = -1) -> subprocess.Popen[bytes]:
    """Start *command* with pipes for its standard input and output."""
    try:
        return subprocess.Popen(located(command), bufsize, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    except OSError as error:
        raise MemobsError(f"cannot run {command[0]}: {error.strerror}") from None


def run(command: Sequence[str], listen: Callable[[Transmission], None]) -> int:
    """Run *command* between this process's standard input and output, and give its exit status."""
    server = start_server(command, bufsize=0)
    assert server.stdin
    assert server.stdout
    sys.setswitchinterval(0.0002)  # Or else a message could wait 5 ms for the thread that records.
    for name in ("SIGTERM", "SIGINT", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda number, _: server.send_signal(number))
    copies = _Copies(listen)
    _Pump(sys.stdin.fileno(), server.stdin.fileno(), True, copies, server.stdin.close)
    replies = _Pump(server.stdout.fileno(), sys.stdout.fileno(), False, copies, server.stdout.close)
    status = server.wait()
    replies.finish()
    copies.close()
    return status if status >= 0 else 128 - status
