"""Wrapping a function so that it keeps its kind, its signature, its result and its exceptions."""

from __future__ import annotations

import functools
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from types import CoroutineType
from typing import Any, TypeAlias

from memobs.capture import calls, outlet, turns
from memobs.capture.calls import Call

Function: TypeAlias = Callable[..., Any]
Begin: TypeAlias = Callable[[tuple[Any, ...], dict[str, Any]], Call]


def wrap(function: Function, begin: Begin) -> Function:
    """Observe *function*. *begin* makes the `Call` from the positional and keyword arguments."""
    import inspect  # Imported late, since it would be half of the time that importing memobs takes.

    if inspect.iscoroutinefunction(function):
        make = _coroutine
    elif inspect.isasyncgenfunction(function):
        make = _async_generator
    elif inspect.isgeneratorfunction(function):
        make = _generator
    else:
        make = _plain
    return functools.wraps(function)(make(function, begin))


def _start(begin: Begin, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | None:
    try:
        return begin(args, kwargs)
    except Exception as error:
        outlet.swallow(error, "starting a call")
        return None


def _plain(function: Function, begin: Begin) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        call = _start(begin, args, kwargs)
        if call is None:
            return function(*args, **kwargs)
        token = calls.current.set(call)
        try:
            result = function(*args, **kwargs)
        except BaseException as error:
            call.end(error)
            raise
        finally:
            calls.current.reset(token)
        if type(result) is CoroutineType:
            # This is an async function behind a plain decorator, so the call ends when it is awaited.
            return _awaited(call, lambda: result)
        call.take(result)
        call.end()
        return result

    return wrapper


def _coroutine(function: Function, begin: Begin) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        call = _start(begin, args, kwargs)
        if call is None:
            return await function(*args, **kwargs)
        return await _awaited(call, lambda: function(*args, **kwargs))

    return wrapper


async def _awaited(call: Call, run: Callable[[], Awaitable[Any]]) -> Any:
    token = calls.current.set(call)
    try:
        result = await run()
    except BaseException as error:
        call.end(error)
        raise
    finally:
        try:  # noqa: SIM105
            calls.current.reset(token)
        except ValueError:
            pass  # The coroutine was collected unfinished, in another context.
    call.take(result)
    call.end()
    return result


class _GeneratorContext:
    """Makes a generator's own call and turn current during each of its steps, whoever consumes it.

    The body runs in the consumer's task, not a task of its own, so timeouts and cancellation reach it.
    """

    def __init__(self, call: Call | None) -> None:
        self.call = call
        self._inside: tuple[Call | None, turns.Turn | None] = (call, turns.current.get())

    def __enter__(self) -> None:
        self._outside = self._swap(self._inside)

    def __exit__(self, *exception: object) -> None:
        self._inside = self._swap(self._outside)

    def take(self, item: Any) -> None:
        if self.call is not None:
            self.call.take(item)

    def end(self, error: BaseException | None) -> None:
        # A consumer that stops early is not a failure.
        if self.call is not None:
            self.call.end(None if isinstance(error, GeneratorExit) else error)

    @staticmethod
    def _swap(state: tuple[Call | None, turns.Turn | None]) -> tuple[Call | None, turns.Turn | None]:
        before = calls.current.get(), turns.current.get()
        calls.current.set(state[0])
        turns.current.set(state[1])
        return before


def _generator(function: Function, begin: Begin) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        inner = function(*args, **kwargs)
        context = _GeneratorContext(_start(begin, args, kwargs))
        resume, value = inner.send, None
        try:
            while True:
                with context:
                    item = resume(value)
                context.take(item)
                try:
                    resume, value = inner.send, (yield item)
                except GeneratorExit:
                    with context:
                        inner.close()
                    raise
                except BaseException as thrown:
                    resume, value = inner.throw, thrown
        except StopIteration as stop:
            context.end(None)
            return stop.value
        except BaseException as error:
            context.end(error)
            raise

    return wrapper


def _async_generator(function: Function, begin: Begin) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        inner = function(*args, **kwargs)
        context = _GeneratorContext(_start(begin, args, kwargs))
        step = _first_step(inner)
        try:
            while True:
                with context:
                    item = await step
                context.take(item)
                try:
                    step = inner.asend((yield item))
                except GeneratorExit:
                    with context:
                        await inner.aclose()
                    raise
                except BaseException as thrown:
                    step = inner.athrow(thrown)
        except StopAsyncIteration:
            context.end(None)
        except BaseException as error:
            context.end(error)
            raise

    return wrapper


def _first_step(inner: AsyncGenerator[Any, Any]) -> Awaitable[Any]:
    # The wrapper closes the inner generator. If the event loop knew of both, it would close both at
    # once when it shuts down, and one close would fail as "already running".
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda generator: None)
    try:
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
