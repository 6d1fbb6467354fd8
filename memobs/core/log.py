"""Structured logging to the standard ``memobs`` logger.

A line is a constant event and its fields. The fields are also attributes of the log record, for handlers
that write JSON. Secrets are redacted, and repeats can be held back.
"""

from __future__ import annotations

import functools
import logging
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from memobs.core import forks
from memobs.text.display import printable
from memobs.text.redaction import redact

if TYPE_CHECKING:
    from structlog.stdlib import BoundLogger
    from structlog.typing import EventDict

_REPEAT_AFTER = 300.0

_last_logged: dict[str, float] = {}
_bug_listeners: list[Callable[[BaseException], None]] = []


def info(event: str, **fields: Any) -> None:
    if logging.getLogger("memobs").isEnabledFor(logging.INFO):
        _logger().info(event, **fields)


def warning(event: str, *, key: str | None = None, **fields: Any) -> None:
    """Warn. Of the warnings that share a *key*, one is logged every five minutes."""
    if key is None or _due(key):
        _logger().warning(event, **fields)


def bug(error: BaseException, doing: str) -> None:
    """Report an error in memobs itself."""
    for listener in _bug_listeners:
        listener(error)
    if _due(f"bug {doing}"):
        # The exception's own message may quote a memory, so only its type and place are logged.
        frames = traceback.extract_tb(error.__traceback__)
        place = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else None
        _logger().error(f"internal error while {doing}", error=type(error).__name__, at=place)


@contextmanager
def collecting_bugs() -> Iterator[list[BaseException]]:
    """For tests: gather the internal errors that are kept from the host, and hold back no warning."""
    bugs: list[BaseException] = []
    _last_logged.clear()
    _bug_listeners.append(bugs.append)
    try:
        yield bugs
    finally:
        _bug_listeners.remove(bugs.append)


def _due(key: str) -> bool:
    now = time.monotonic()
    if now - _last_logged.get(key, -_REPEAT_AFTER) < _REPEAT_AFTER:
        return False
    _last_logged[key] = now
    return True


@functools.cache
def _logger() -> BoundLogger:
    # structlog is slow to import, and a healthy process has nothing to log.
    with forks.held_off():
        import structlog

    logfmt = structlog.processors.LogfmtRenderer()

    def add_fields_to_message(logger: Any, level: str, entry: EventDict) -> EventDict:
        event = entry.pop("event")
        return {**entry, "event": f"memobs: {event} {logfmt(logger, level, entry)}".rstrip()}

    processors = [_redact, add_fields_to_message, structlog.stdlib.render_to_log_kwargs]
    return structlog.stdlib.BoundLogger(logging.getLogger("memobs"), processors, {})


def _redact(logger: Any, level: str, entry: EventDict) -> EventDict:
    return {
        name: value if isinstance(value, int | float) else printable(redact(str(value)))
        for name, value in entry.items()
        if value is not None
    }
