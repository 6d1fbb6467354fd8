"""Event loops: writing a step once, for plain and async systems."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable, Coroutine
from concurrent import futures
from typing import Any, TypeVar

T = TypeVar("T")


class StoppedError(Exception):
    """The event loop or the client that a system lives on has been stopped."""


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


async def resolved(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


def at_once(step: Coroutine[Any, Any, T]) -> T | None:
    """Run a coroutine that awaits only plain values, with no event loop. None if it turns out to wait."""
    try:
        step.send(None)
    except StopIteration as stop:
        return stop.value  # type: ignore[no-any-return]
    step.close()
    return None


def then(value: Any, convert: Callable[[Any], Any]) -> Any:
    """``convert(value)``, as an awaitable if *value* is one."""

    async def later() -> Any:
        return convert(await value)

    return later() if inspect.isawaitable(value) else convert(value)


def finish(value: Any, loop: asyncio.AbstractEventLoop | None) -> Any:
    """Wait, on a background thread, for a value that may be a coroutine.

    It runs on the application's *loop*: a connection opened on any other would be pooled, and fail there.
    """
    if not inspect.iscoroutine(value):
        return value
    if loop is not None and loop.is_running():
        future = asyncio.run_coroutine_threadsafe(value, loop)
        while not future.done() and not loop.is_closed():
            futures.wait([future], timeout=0.1)
        if future.done() and not future.cancelled():
            return future.result()
    if inspect.getcoroutinestate(value) == inspect.CORO_CREATED:
        value.close()
    raise StoppedError
