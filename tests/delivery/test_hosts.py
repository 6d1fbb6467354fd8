"""Forks never wait for the writer, and workers that end abruptly lose nothing."""

import os
import signal
import socket
import subprocess
import sys

import pytest

from tests.support import module, python
from tests.support.hosts import WORK, assert_exactly
from tests.support.servers import eventually, free_port, get, running

# With no timeout, a fork that waited for the writer would never return.
FORKING = """
from memobs.core import forks
forks.TIMEOUT = 1e6

def fork():
    if os.fork() == 0:
        os._exit(0)
    assert os.wait()[1] == 0
"""


@pytest.fixture(autouse=True)
def children_share_the_store(store, monkeypatch):
    monkeypatch.setenv("MEMOBS_DB", store.location)
    monkeypatch.setenv("PYTHONWARNINGS", "ignore::DeprecationWarning")


def test_a_fork_does_not_wait_for_a_server_that_hangs():
    module("psycopg")
    program = (
        WORK + FORKING + "memobs.configure(flush_interval=0.01); work('a'); input(); fork(); os._exit(7)"
    )
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://127.0.0.1:{silent.getsockname()[1]}/memobs?connect_timeout=600"
        env = os.environ | {"MEMOBS_DB": url}
        host = subprocess.Popen([sys.executable, "-c", program], env=env, stdin=subprocess.PIPE)
        with silent.accept()[0]:
            host.communicate(b"\n", timeout=120)
    assert host.returncode == 7


def test_a_fork_does_not_wait_for_a_locked_file_and_nothing_is_lost(store):
    program = WORK + FORKING + "work('a'); memobs.flush(0.5); fork(); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with store.db.writing():
        host = subprocess.Popen([sys.executable, "-c", program], **pipes)
        assert host.stdout.readline() == b"\n"
    host.communicate(b"\n", timeout=120)
    assert_exactly(store, 200)


def test_a_listing_that_forks_keep_interrupting_is_stored_whole(store):
    program = """
import time
memobs.record_inventory([{"id": n, "text": f"fact {n}"} for n in range(20_000)], owner="ann")
while not memobs.flush(0.2):
    fork()
"""
    python("-c", WORK + FORKING + program)
    assert store.metric("memobs_entries") == 20_000
    assert store.metric("memobs_events_dropped_total") == 0


def test_a_forked_child_that_ends_by_os_exit_keeps_its_events_and_its_status(store):
    program = """
if os.fork() == 0:
    work("child")
    os._exit(5)
assert os.waitstatus_to_exitcode(os.wait()[1]) == 5
"""
    python("-c", WORK + program, env={"MEMOBS_FLUSH_INTERVAL": "600"})
    assert_exactly(store, 200)


def test_a_pool_of_short_tasks_commits_seldom_and_loses_nothing(store, tmp_path):
    program = """
import multiprocessing
def one(name):
    work(name, 1)
if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        list(pool.imap_unordered(one, range(2_000)))
"""
    (tmp_path / "pools.py").write_text(WORK + program)
    python("pools.py")
    assert_exactly(store, 2_000)
    assert store.db.value("SELECT sum(batch) FROM writer_receipts") < 500


def test_a_pool_can_still_kill_a_worker_that_is_stuck_in_c(tmp_path):
    program = """
import ctypes, multiprocessing, time
def stuck():
    open("stuck", "w").close()
    while True:
        ctypes.PyDLL(None).pause()
if __name__ == "__main__":
    with multiprocessing.Pool(1) as pool:
        pool.apply(work, "a")
        pool.apply_async(stuck)
        while not os.path.exists("stuck"):
            time.sleep(0.01)
    print("ended")
"""
    (tmp_path / "pools.py").write_text(WORK + program)
    assert python("pools.py", timeout=120).stdout == "ended\n"


CELERY = """
from celery import Celery
app = Celery(broker="filesystem://")
app.conf.update(
    broker_transport_options={"data_folder_in": "queue", "data_folder_out": "queue", "polling_interval": 0.1},
    worker_enable_remote_control=False,
    worker_prefetch_multiplier=100,
)

@app.task(name="work")
def task(name):
    work(name, 5)
    with open("done", "a") as done:
        done.write("x")
"""


@pytest.mark.parametrize(
    ("options", "stored_before_the_end"),
    [(["--concurrency=1", "--max-tasks-per-child=5"], 100), (["--concurrency=2"], 0)],
    ids=["recycle", "warm shutdown"],
)
def test_celery_loses_nothing(store, tmp_path, options, stored_before_the_end):
    # Apart, because with this broker a thread forks the replacements, and Linux kills them when it ends.
    module("celery")
    (tmp_path / "queue").mkdir()
    (tmp_path / "done").touch()
    (tmp_path / "jobs.py").write_text(WORK + CELERY)
    python("-c", "import jobs; [jobs.task.delay(n) for n in range(20)]")
    command = [sys.executable, "-m", "celery", "-A", "jobs", "worker", "--without-gossip", "--without-mingle"]
    env = os.environ | {"C_FORCE_ROOT": "1", "MEMOBS_FLUSH_INTERVAL": "600"}
    with subprocess.Popen([*command, *options], env=env) as pool:
        try:
            eventually(lambda: (tmp_path / "done").stat().st_size == 20)
            eventually(lambda: len(store.traces) == stored_before_the_end)
        finally:
            pool.terminate()
    assert pool.returncode == 0
    assert_exactly(store, 100)


ASGI = """
async def app(scope, receive, send):
    if scope["query_string"]:
        work("request")
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body"})
"""


@pytest.mark.parametrize(
    ("own_handler", "status"),
    [("", -signal.SIGTERM), ("import signal; signal.signal(15, lambda *_: sys.exit(9))", 9)],
)
def test_uvicorn_loses_nothing_at_sigterm_and_ends_as_it_would_have(store, tmp_path, own_handler, status):
    (tmp_path / "site_app.py").write_text(WORK + ASGI + own_handler)
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "site_app:app", "--lifespan=off", f"--port={port}"]
    for disabled in ("1", "0"):
        env = os.environ | {"MEMOBS_DISABLED": disabled, "MEMOBS_FLUSH_INTERVAL": "600"}
        with running(command, f"http://127.0.0.1:{port}/", env=env) as server:
            get(f"http://127.0.0.1:{port}/?work")
        assert server.returncode == status
    assert_exactly(store, 200)
