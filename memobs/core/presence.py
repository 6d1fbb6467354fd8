"""How a process says that it is running, and that it has ended.

One that is killed or frozen loses its buffer, and cannot count the loss. Its silence is what shows it.
"""

from __future__ import annotations

import hashlib
import os
import socket
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from memobs.core.clock import HEARTBEAT


class Presence(NamedTuple):
    id: str
    host: str
    pid: int
    running: bool

    @classmethod
    def here(cls, id: str, running: bool) -> Presence:
        return cls(id, _this_host(), os.getpid(), running)


def has_died(host: str, pid: int, silent_for: int) -> bool:
    """Whether a process that has not said that it ended is gone. On another host, only time can tell."""
    if host == _this_host() and sys.platform != "win32":
        try:
            os.kill(pid, 0)  # This sends no signal.
        except ProcessLookupError:
            return True
        except (OSError, OverflowError):
            pass
    return silent_for > 3 * HEARTBEAT


@cache
def _this_host() -> str:
    names = [socket.gethostname()]
    with suppress(OSError):  # Containers may share a host name, and have their own process ids.
        names += [os.readlink("/proc/self/ns/pid"), Path("/proc/sys/kernel/random/boot_id").read_text()]
    return hashlib.blake2b(repr(names).encode(), digest_size=8).hexdigest()
