import asyncio
import signal
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import memobs
from memobs.golden.cases import Case, GoldenSet
from memobs.golden.runner import Runner
from memobs.targets.calling import Caller, not_recording
from memobs.targets.loading import as_target

TEA = [{"id": "m1", "text": "likes green tea"}]


def run(source, count=1, owner="ann", **options):
    cases = [Case(f"q{i}", owner=owner, expected=("m1",)) for i in range(count)]
    return Runner(as_target(source), 3, Caller(**options)).run(GoldenSet.of("set", cases)).results


class Memory:
    def write(self, text, owner):
        raise AssertionError("a golden run never writes")

    async def recall(self, query, owner, k):
        return TEA

    def list(self, owner):
        return TEA


async def coroutine(query):
    return {"results": TEA}


def endless(query):
    while True:
        yield TEA[0]


async def endless_async(query):
    while True:
        yield TEA[0]


async def async_factory():
    return Memory()


@memobs.recall(result=lambda found: found["rows"])
def unusual(query):
    return {"rows": TEA}


@pytest.mark.parametrize("concurrency", [1, 2])
@pytest.mark.parametrize(
    "source",
    [
        coroutine,
        endless,
        endless_async,
        unusual,
        Memory(),
        Memory,
        async_factory,
        lambda: coroutine,
        lambda q: ["m1"],
    ],
)
def test_each_kind_of_target(source, concurrency):
    (result,) = run(source, concurrency=concurrency)
    assert (result.error, result.rank) == (None, 1)


def test_owner_and_k_are_passed_to_a_function_that_takes_them():
    calls = []
    run(lambda text: calls.append(text))
    run(lambda query, k, owner: calls.append((query, owner, k)))
    run(lambda user_id, query, *, top_k=9, rerank=True: calls.append((query, user_id, top_k)))
    run(lambda text, owner, /, limit: calls.append((text, owner, limit)))
    run(lambda *args, **kwargs: calls.append((*args, *kwargs.values())))
    run(lambda query, owner="default": calls.append(owner), owner=None)
    assert calls == ["q0", *[("q0", "ann", 3)] * 4, "default"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (lambda query, index: [], "needs the argument index"),
        (7, "of type int"),
        (lambda: 1 / 0, "ZeroDivision"),
    ],
)
def test_a_target_that_cannot_be_called_is_refused(source, message):
    with pytest.raises(memobs.MemobsError, match=message):
        as_target(source)


async def exits(query):
    sys.exit(3)


def raises_a_secret(query):
    raise TimeoutError("key sk-" + "a1B2" * 10)


@pytest.mark.parametrize("concurrency", [1, 2])
@pytest.mark.parametrize(
    ("source", "error"),
    [
        (raises_a_secret, "TimeoutError: key [REDACTED]"),
        (lambda query: sys.exit(3), "SystemExit: 3"),
        (exits, "RuntimeError: the target exited with 3"),
        (lambda query: [object()], "cannot read the result"),
    ],
)
def test_a_failure_is_an_error_and_not_a_miss(source, error, concurrency):
    results = run(source, 2, concurrency=concurrency)
    assert [(result.error[: len(error)], result.scores) for result in results] == [(error, None)] * 2


@pytest.mark.parametrize("concurrency", [1, 2])
def test_a_target_that_hangs_times_out(concurrency):
    release, handler = threading.Event(), signal.getsignal(signal.SIGALRM)

    def swallows_errors(query):
        try:
            release.wait()
        except Exception:
            return TEA

    for source in (swallows_errors, lambda query: asyncio.sleep(1000)):
        assert run(source, timeout=0.05, concurrency=concurrency)[0].error == "timed out after 0.05 s"
    release.set()
    assert signal.getsignal(signal.SIGALRM) == handler
    assert signal.getitimer(signal.ITIMER_REAL) == (0, 0)


def test_concurrency_is_reached_and_never_exceeded():
    together, room = threading.Barrier(3), threading.BoundedSemaphore(3)

    def search(query):
        assert room.acquire(blocking=False)
        together.wait(20)
        room.release()
        return TEA

    results = run(search, 12, concurrency=3)
    assert [(result.case.query, result.error) for result in results] == [(f"q{i}", None) for i in range(12)]


def test_by_default_a_target_runs_on_the_thread_that_made_it():
    connection = sqlite3.connect(":memory:")
    assert run(lambda query: [id for (id,) in connection.execute("SELECT 'm1'")])[0].passed
    connection.close()


def test_an_async_target_always_meets_the_same_loop():
    loops = set()

    async def search(query):
        loops.add(asyncio.get_running_loop())

    run(search, 4, concurrency=2)
    run(search)
    assert len(loops) == 1


def test_tokens_are_counted_as_configured_and_unknown_without_text():
    memobs.configure(tokens=lambda text: len(text.split()))
    assert [run(lambda query, hits=hits: hits)[0].tokens for hits in (TEA * 2, [], [7])] == [6, 0, None]


def test_golden_traffic_is_not_recorded_even_from_the_targets_own_pool(store):
    search = memobs.recall(lambda query, owner: TEA)
    with ThreadPoolExecutor(1) as pool:
        assert run(lambda query, owner: pool.submit(search, query, owner).result())[0].passed
    assert run(search)[0].passed
    search("live", "ann")
    assert [trace.query for trace in store.traces] == ["live"]
    assert store.live == {("ann", "m1"): 1}


def test_overlapping_runs_keep_recording_off_until_the_last_ends(store):
    first, second = not_recording(), not_recording()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    memobs.record_decision("NOOP")
    second.__exit__(None, None, None)
    memobs.record_decision("ADD", "m")
    assert [decision.op for decision in store.decisions] == ["ADD"]
