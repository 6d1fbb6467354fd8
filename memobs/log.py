"""Logging to the standard ``memobs`` logger, with secrets redacted and repeats held back."""

from __future__ import annotations

import functools
import logging
import time
import traceback
from collections.abc import Callable
from typing import Any

from memobs import forks
from memobs.text.display import printable
from memobs.text.redaction import redact

_REPEAT_AFTER = 300.0

_last_logged: dict[str, float] = {}

bug_listeners: list[Callable[[BaseException], None]] = []
"""Told of every internal error that memobs keeps from the host, so that a test can fail on it."""


def info(message: str, **fields: Any) -> None:
    if logging.getLogger("memobs").isEnabledFor(logging.INFO):
        _logger().info(message, **fields)


def warning(message: str, *, key: str | None = None, **fields: Any) -> None:
    """Warn. Of the warnings that share a *key*, one is logged every five minutes."""
    if key is None or _due(key):
        _logger().warning(message, **fields)


def bug(error: BaseException, doing: str) -> None:
    """Report an error in memobs itself."""
    for listener in bug_listeners:
        listener(error)
    if _due(f"bug {doing}"):
        # The exception's own message may quote a memory, so only its type and place are logged.
        frames = traceback.extract_tb(error.__traceback__)
        place = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else None
        _logger().error(f"internal error while {doing}", error=type(error).__name__, at=place)


def forget(key: str | None = None) -> None:
    """Let the next warning with this *key*, or with any, through at once."""
    if key is None:
        _last_logged.clear()
    else:
        _last_logged.pop(key, None)


def _due(key: str) -> bool:
    now = time.monotonic()
    if now - _last_logged.get(key, -_REPEAT_AFTER) < _REPEAT_AFTER:
        return False
    _last_logged[key] = now
    return True


@functools.cache
def _logger() -> Any:
    # structlog is slow to import, and a healthy process has nothing to log.
    with forks.held_off():
        import structlog

    return structlog.wrap_logger(
        logging.getLogger("memobs"),
        processors=[_render],
        wrapper_class=structlog.stdlib.BoundLogger,
        context_class=dict,
    )


def _render(_logger: Any, _level: str, entry: Any) -> str:
    message = entry.pop("event")
    fields = "".join(f" {name}={value}" for name, value in entry.items() if value is not None)
    return printable(redact(f"memobs: {message}{fields}"))
