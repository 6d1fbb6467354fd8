"""Sharing the interpreter. Python lets a busy thread keep it for 5 ms, which the application would feel."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from time import perf_counter, sleep
from typing import TypeVar

T = TypeVar("T")

_SLICE = 0.0005
"""Seconds of work between two pauses."""
_BUSY, _LONG_SLICE = 0.004, 0.02

_next_pause = 0.0
_enabled = True


def switch_off() -> None:
    """Stop pausing, in a process that has no application in it."""
    global _enabled
    _enabled = False


def paced(items: Iterable[T]) -> Iterable[T]:
    """Go through *items*, and let any waiting thread run every half millisecond."""
    return _paced(items) if _enabled else items


def _paced(items: Iterable[T]) -> Iterator[T]:
    global _next_pause
    for item in items:
        if (before := perf_counter()) > _next_pause:
            sleep(0)
            now = perf_counter()
            # A thread that computes without a break gains nothing from pauses, and each would cost 5 ms.
            _next_pause = now + (_LONG_SLICE if now - before > _BUSY else _SLICE)
        yield item
