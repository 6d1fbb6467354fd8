"""The process's connections to ClickHouse, through clickhouse-connect."""

from __future__ import annotations

import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlencode, urlsplit

from memobs.core.errors import EventStoreError

try:
    import clickhouse_connect
    from clickhouse_connect.driver import Client
    from clickhouse_connect.driver.exceptions import ClickHouseError
except ImportError:
    raise EventStoreError("MEMOBS_EVENTS needs clickhouse-connect; install memobs[clickhouse]") from None

_CONNECT_TIMEOUT, _TIMEOUT, _PATIENT_TIMEOUT = 3, 20, 3_600
_RETRY_AFTER = 5.0
"""Seconds for which a failure to connect is repeated, so that a page with ten queries waits only once."""
_KEPT_FOR, _FOLDER_KEPT_FOR = 60.0, 0.3
"""Seconds for which an idle client stays open. Only one process at a time can have chdb's folder."""
_FOLDER_WAIT = 15.0


class Location:
    """What ``MEMOBS_EVENTS`` holds. All of it but ``cluster=`` is for clickhouse-connect."""

    def __init__(self, text: str) -> None:
        base, _, query = text.partition("?")
        options = dict(parse_qsl(query))
        self.cluster = options.pop("cluster", None)
        self.dsn = f"{base}?{urlencode(options)}" if options else base
        self.embedded = text.startswith("chdb:")
        self.name = base if self.embedded else re.sub("//.*@", "//", text, count=1).partition("?")[0]
        """With no user or password, for messages."""


@dataclass(eq=False)
class Connection:
    client: Client
    users: int = 0
    closer: threading.Timer | None = None
    checked: set[str] = field(default_factory=set)
    """The ids of the databases that its tables are known to belong to."""


_lock = threading.RLock()
_open: dict[tuple[str, bool], Connection] = {}
_failures: dict[str, tuple[float, str]] = {}


@contextmanager
def connected(address: Location, patient: bool) -> Iterator[Connection]:
    """Lend the client that the process's threads share. Its failures are raised as `EventStoreError`."""
    key = (address.dsn, patient and not address.embedded)
    with _lock:
        if key not in _open:
            close_idle()  # A process can have only one of chdb's folders open.
            _open[key] = Connection(_connect(address, patient))
        connection = _open[key]
        connection.users += 1
        if connection.closer:
            connection.closer.cancel()
    try:
        yield connection
    except ClickHouseError as error:
        raise EventStoreError(f"{address.name}: {_cause(error)}") from None
    finally:
        with _lock:
            connection.users -= 1
            if not connection.users:
                seconds = _FOLDER_KEPT_FOR if address.embedded else _KEPT_FOR
                connection.closer = threading.Timer(seconds, close_idle)
                connection.closer.daemon = True
                connection.closer.start()


def close_idle() -> None:
    with _lock:
        for key in [key for key, connection in _open.items() if not connection.users]:
            _open.pop(key).client.close()


def _connect(address: Location, patient: bool) -> Client:
    until, message = _failures.get(address.dsn, (0.0, ""))
    if time.monotonic() < until:
        raise EventStoreError(message)
    deadline = time.monotonic() + _FOLDER_WAIT
    while True:
        try:
            return _new_client(address, patient)
        except (ClickHouseError, ImportError, ValueError, OSError) as error:
            taken = "Another server instance" in str(error)
            if taken and time.monotonic() < deadline:
                time.sleep(0.1)
                continue
            cause = "another process has its folder open" if taken else _cause(error)
            message = f"cannot reach {address.name}: {cause}"
            _failures[address.dsn] = time.monotonic() + _RETRY_AFTER, message
            raise EventStoreError(message) from None


def _new_client(address: Location, patient: bool) -> Client:
    if address.embedded:
        return clickhouse_connect.get_client(dsn=address.dsn)
    return clickhouse_connect.get_client(
        dsn=address.dsn,
        interface="https" if urlsplit(address.dsn).scheme == "https" else None,
        connect_timeout=_CONNECT_TIMEOUT,
        send_receive_timeout=_PATIENT_TIMEOUT if patient else _TIMEOUT,
        autogenerate_session_id=False,  # A session takes one query at a time.
    )


def _cause(error: Exception) -> str:
    """Name a failure. Its own message is left out, since that may quote a password or a user's text."""
    if isinstance(error, ImportError):
        return "it needs the package chdb"
    if isinstance(error, ValueError):
        return "the address is not valid; percent-encode its password"
    names = re.findall(r"\(([A-Z]+(?:_[A-Z]+)+)\)", str(error))
    known = re.search(
        r"Connection refused|timed out|Name or service not known|SSL|HTTP status \d+", str(error)
    )
    return str(names[0] if names else known[0] if known else type(error).__name__)


def _forget_after_fork() -> None:
    global _lock, _open
    _inherited.append(_open)  # Closing them would disturb the parent.
    _lock, _open = threading.RLock(), {}


_inherited: list[object] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_after_fork)
