"""What the tests of the integrations share."""

import asyncio
import inspect
from concurrent.futures import ThreadPoolExecutor

import memobs
from memobs.core import clock
from memobs.files.config_file import Config
from memobs.golden.cases import read_case
from memobs.golden.runner import Runner
from memobs.health import findings
from memobs.targets.loading import as_target


def verdicts(store, since=0):
    """Each decision as a short phrase, such as "ADD", "NOOP duplicate" or "error lost"."""
    return [
        " ".join(filter(None, [d.op if d.status == "ok" else d.status, d.cause]))
        for d in store.decisions[since:]
    ]


def warnings_in(caplog):
    memobs.flush(timeout=120)
    return [record.getMessage() for record in caplog.records if record.name == "memobs"]


class Blocking:
    """Calls an object's methods and waits for the async ones, so that one test serves both forms."""

    def __init__(self, target, prefix=""):
        self.target, self._prefix = target, prefix

    def __getattr__(self, name):
        def call(*args, **kwargs):
            result = getattr(self.target, self._prefix + name)(*args, **kwargs)
            return asyncio.run(result) if inspect.iscoroutine(result) else result

        return call


def concurrently(function, count):
    """Call ``function(n)`` *count* times at once, in turn "t<n>": in tasks if it is async, or in threads."""

    def in_turn(number):
        with memobs.turn(f"t{number}"):
            return function(number)

    async def in_task(number):
        with memobs.turn(f"t{number}"):
            return await function(number)

    async def in_tasks():
        return await asyncio.gather(*map(in_task, range(count)))

    if inspect.iscoroutinefunction(function):
        return in_tasks()
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(in_turn, range(count)))


def by_turn(store):
    """The verdicts of each turn."""
    turns = {}
    for decision, verdict in zip(store.decisions, verdicts(store), strict=True):
        turns.setdefault(decision.turn, []).append(verdict)
    turns.pop(None, None)
    return turns


def golden_hits(memory, cases):
    """Whether each case's memory comes first, with *memory* as a golden set's target."""
    runner = Runner(as_target(memory), k=1)
    results = [runner.run_case(read_case(case, "a test")) for case in cases]
    assert [result.error for result in results] == [None] * len(cases)
    return [bool(result.scores.hit_rate) for result in results]


def locked(lock, function):
    def call(*args, **kwargs):
        with lock:
            return function(*args, **kwargs)

    return call


def firing(store):
    """The names of the checks that have a finding now."""
    return {finding.check for finding in findings.current(store.db, Config(), clock.now()).findings}
