"""The wrapper through which every hook serves both plain and async methods."""

import asyncio
import inspect
from contextlib import contextmanager

import pytest

from memobs.integrations.hooks.sync_async import sync_or_async, wrap_method


def plain(items, step=1):
    return next(items) + step


async def coroutine(items, step=1):
    await asyncio.sleep(0)
    return next(items) + step


@pytest.mark.parametrize("method", [plain, coroutine])
def test_the_kind_name_signature_and_result_pass_through(method):
    wrapped = wrap_method(method, method)
    assert inspect.iscoroutinefunction(wrapped) is (method is coroutine)
    assert (wrapped.__name__, inspect.signature(wrapped)) == (method.__name__, inspect.signature(method))
    result = wrapped(iter([1]), step=2)
    assert (asyncio.run(result) if method is coroutine else result) == 3


def test_stop_iteration_from_a_plain_method_is_not_turned_into_another_error():
    with pytest.raises(StopIteration):
        wrap_method(plain, plain)(iter([]))


def test_the_context_lasts_until_a_coroutine_is_cancelled():
    seen = []

    @contextmanager
    def context():
        seen.append("entered")
        try:
            yield
        finally:
            seen.append("left")

    async def application():
        task = asyncio.create_task(wrap_method(asyncio.sleep, asyncio.sleep, context)(60))
        await asyncio.sleep(0)
        assert seen == ["entered"]
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(application())
    assert seen == ["entered", "left"]


@pytest.mark.parametrize("is_async", [False, True])
def test_an_adapter_returns_an_awaitable_only_if_its_system_is_async(is_async):
    class Adapter:
        @sync_or_async
        async def list(self, owner):
            return [owner]

    adapter = Adapter()
    adapter.is_async = is_async
    result = adapter.list("ann")
    assert (asyncio.run(result) if is_async else result) == ["ann"]
    assert not inspect.iscoroutinefunction(adapter.list)
