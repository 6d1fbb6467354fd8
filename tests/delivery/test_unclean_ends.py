"""What is lost is counted, and what cannot be counted still shows."""

import os
import signal
import subprocess
import sys
from contextlib import nullcontext

import pytest

import memobs
from memobs.core import clock
from memobs.core.errors import StoreBusyError
from memobs.store import processes
from tests.support import cli, python
from tests.support.agent import body_of, ingesting, post
from tests.support.servers import eventually

RECORDS = "import memobs; memobs.record_decision('ADD', 'm', 'Likes tea')"


@pytest.mark.parametrize("agent", [False, True])
def test_a_process_that_is_terminated_shows_and_one_that_exits_does_not(store, agent):
    with ingesting(store.location) if agent else nullcontext("") as url:
        env = {"MEMOBS_DB": store.location, "MEMOBS_ENDPOINT": url, "MEMOBS_FLUSH_INTERVAL": "600"}
        python("-c", f"{RECORDS}; memobs.flush(60)", env=env)
        assert store.db.query("SELECT * FROM running_processes") == []
        with subprocess.Popen(
            [sys.executable, "-c", f"{RECORDS}; input()"], env=os.environ | env, stdin=subprocess.PIPE
        ) as host:
            eventually(lambda: store.db.query("SELECT * FROM running_processes"))
            assert store.metric("memobs_unclean_exits") == 0
            # One that is frozen, or on another machine, shows once it has been silent for long enough.
            assert len(processes.unclean_exits(store.db, clock.now() + 4 * clock.HEARTBEAT)) == 1
            host.terminate()
            assert host.wait() == -signal.SIGTERM
    assert store.metric("memobs_unclean_exits") == 1
    assert "Unclean exits in the last week: 1" in " ".join(cli("doctor").stdout.split())


def test_refused_lines_are_counted_with_no_batch_header(store):
    with ingesting(store.location) as url:
        assert post(url, body_of({"type": "decision"}, "{")).status_code == 400
    assert store.metric("memobs_events_dropped_total", reason="invalid") == 2


def test_the_workers_that_a_pool_terminates_end_cleanly(store):
    program = """
import memobs, multiprocessing, time
def work(n):
    memobs.record_decision("ADD", n, "Likes tea")
    time.sleep(0.1)
for _ in range(2):
    with multiprocessing.get_context("fork").Pool(3) as pool:
        pool.map(work, range(9), 1)
"""
    assert store.db
    python("-c", program)
    assert (len(store.decisions), store.metric("memobs_unclean_exits")) == (18, 0)


def test_an_announcement_that_meets_a_busy_database_is_made_again(store, monkeypatch):
    note, refused = processes.note, set()

    def busy_at_first(db, presence):
        if presence.running not in refused:
            refused.add(presence.running)
            raise StoreBusyError("locked")
        note(db, presence)

    memobs.shutdown()
    monkeypatch.setattr(processes, "note", busy_at_first)
    memobs.record_decision("ADD", "m", "Likes tea")
    eventually(lambda: store.db.query("SELECT * FROM running_processes"))
    memobs.shutdown()
    assert (refused, store.db.query("SELECT * FROM running_processes")) == ({True, False}, [])
