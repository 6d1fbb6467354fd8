"""Helpers for code that is written once and serves both plain and async systems."""

from __future__ import annotations

import asyncio
import functools
import inspect
from collections.abc import Callable, Coroutine
from concurrent import futures
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

from memobs.capture.wrappers import Function

T = TypeVar("T")


class StoppedError(Exception):
    """The event loop or the client that a system lives on has been stopped."""


def wrap_method(
    method: Function, call: Function, context: Callable[[], AbstractContextManager[Any]] = nullcontext
) -> Function:
    """A function with the name and signature of *method* that runs *call*, inside ``with context()``.

    If *method* is ``async def``, so is the function, and it awaits what *call* returns.
    """

    def plain(*args: Any, **kwargs: Any) -> Any:
        with context():
            return call(*args, **kwargs)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        with context():
            return await call(*args, **kwargs)

    return functools.wraps(method)(coroutine if inspect.iscoroutinefunction(method) else plain)


def sync_or_async(method: Function) -> Function:
    """Decorate an adapter's ``async def`` method so that it runs without a loop unless ``self.is_async``."""

    @functools.wraps(method)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        coroutine = method(self, *args, **kwargs)
        return coroutine if self.is_async else run_sync(coroutine)

    return wrapper


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


async def maybe_await(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


def run_sync(step: Coroutine[Any, Any, T]) -> T | None:
    """Run a coroutine without an event loop. If it tries to suspend, close it and return None."""
    try:
        step.send(None)
    except StopIteration as stop:
        return stop.value  # type: ignore[no-any-return]
    step.close()
    return None


def map_result(value: Any, convert: Callable[[Any], Any]) -> Any:
    """``convert(value)``, as an awaitable if *value* is one."""

    async def later() -> Any:
        return convert(await value)

    return later() if inspect.isawaitable(value) else convert(value)


def run_on_loop(value: Any, loop: asyncio.AbstractEventLoop | None) -> Any:
    """From a background thread, run a coroutine on *loop* and return its result. Other values pass through.

    *loop* must be the application's. A connection opened on another loop would stay in the client's pool,
    and fail when the application used it.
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
