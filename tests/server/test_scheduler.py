"""Several agents on one database."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

import memobs
from memobs.core import clock
from memobs.core.clock import DAY, HOUR, MINUTE, SECOND
from memobs.core.errors import MemobsError
from memobs.files import config_file
from memobs.server import scheduler
from memobs.server.jobs import upkeep
from memobs.server.scheduler import Job, Scheduler
from memobs.store.state import leases
from tests.support.archive import T, files_in, views
from tests.support.servers import eventually, get, memobs_serve


@pytest.fixture
def now(monkeypatch):
    now = [T * SECOND]
    monkeypatch.setattr(clock, "now", lambda: now[0])
    return now


def test_replicas_run_a_job_once_in_each_interval(any_store, now):
    assert leases.last_successes(any_store.db) == {}
    runs = []
    job = Job("count", HOUR, lambda db: runs.append((now[0] - T * SECOND) // MINUTE))
    replicas = [Scheduler(any_store.location, [job]) for _ in range(4)]
    with ThreadPoolExecutor(4) as threads:
        for _ in range(5):
            list(threads.map(lambda replica: replica.run_if_due(job), replicas))
            now[0] += 30 * MINUTE
    assert runs == [0, 60, 120]
    assert leases.last_successes(any_store.db) == {"count": T * SECOND + 2 * HOUR}


def test_a_job_that_outlasts_its_interval_and_its_lease_is_not_started_again(any_store, now, monkeypatch):
    monkeypatch.setattr(scheduler, "_LEASE", SECOND // 5)
    db, runs, release = any_store.db, [], threading.Event()
    job = Job("slow", SECOND, lambda _: (runs.append(1), release.wait(120)))
    first = Scheduler(any_store.location, [job])
    first.start()
    try:
        eventually(lambda: runs)
        now[0] += HOUR
        eventually(lambda: db.value("SELECT held_until FROM scheduled_jobs") > now[0])
        Scheduler(any_store.location, []).run_if_due(job._replace(run=runs.append))
        assert runs == [1]
    finally:
        release.set()
        first.stop(120)


def test_the_job_of_an_agent_that_died_is_taken_over_and_that_agent_cannot_release_it(any_store):
    db = any_store.db
    assert leases.claim(db, "daily", 0, DAY, MINUTE)
    assert not leases.claim(db, "daily", MINUTE - 1, DAY, MINUTE)
    assert leases.claim(db, "daily", MINUTE, DAY, 2 * DAY)
    leases.finish(db, "daily", 0, HOUR, succeeded=False)
    assert not leases.claim(db, "daily", DAY + HOUR, DAY, 2 * DAY)


def test_a_run_by_a_clock_that_was_ahead_holds_up_no_job(any_store):
    db = any_store.db
    for name, finished in (("ended", True), ("killed", False)):
        assert leases.claim(db, name, 2 * DAY, HOUR, MINUTE)
        if finished:
            leases.finish(db, name, 2 * DAY, 2 * DAY, succeeded=True)
        assert leases.claim(db, name, DAY, HOUR, MINUTE)
        assert not leases.claim(db, name, DAY + 1, HOUR, MINUTE)


def test_a_failure_is_logged_is_no_success_and_is_tried_again(store, caplog):
    db, runs = store.db, []

    def fail(_):
        runs.append(1)
        raise MemobsError("the disk is full")

    agent = Scheduler(store.location, [Job("failing", 1, fail)])
    agent.start()
    eventually(lambda: len(runs) > 1)
    agent.stop(120)
    for expected in ("the job failed", "job=failing", "the disk is full"):
        assert expected in caplog.text
    assert leases.last_successes(db) == {"failing": 0}


def test_two_serves_prune_once_and_both_report_it(postgres):
    url = postgres.new_database()
    memobs.configure(db=url)
    memobs.record_decision("ADD", "old", "likes tea", at=T)
    memobs.record_decision("ADD", "new", "likes jam")
    assert memobs.flush(120)
    Path("memobs.toml").write_text('[prune]\nolder_than = "1h"\narchive = "cold"\n')

    def succeeded(address):
        lines = get(f"http://{address}/metrics").text.splitlines()
        return [value for line in lines if '"prune"' in line and (value := float(line.split()[-1]))]

    with ExitStack() as stack:
        first = stack.enter_context(memobs_serve("--db", url))
        when = eventually(lambda: succeeded(first))
        memobs.record_decision("ADD", "late", "likes figs", at=T)
        assert memobs.flush(120)
        assert succeeded(stack.enter_context(memobs_serve("--db", url))) == when
    assert len(files_in("cold")) == 1
    assert len(views(url, ["decisions"])["decisions"]) == 3


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({}, "prune.older_than: this is required"),
        ({"older_than": 30}, "prune.older_than: '30' is not a duration"),
        ({"older_than": "30d", "every": "0s"}, "prune.every"),
    ],
)
def test_a_bad_prune_section_is_named(section, message):
    with pytest.raises(MemobsError, match=message):
        upkeep.jobs(config_file.Config(tables={"prune": section}))
