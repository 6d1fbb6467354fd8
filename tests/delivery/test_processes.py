"""Forks, pools, servers, exits and kills: exact totals, and nothing twice."""

import os
import random
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import memobs
from memobs.delivery import process
from memobs.store.schema.measures import Measure
from tests.support import module, python
from tests.support.hosts import WORK, assert_exactly
from tests.support.servers import eventually, free_port, get, running


@pytest.fixture(autouse=True)
def children_share_the_store(store, monkeypatch):
    monkeypatch.setenv("MEMOBS_DB", store.location)


def test_eight_processes_create_and_write_one_file_at_once(store):
    program = WORK + "print(flush=True); input(); work(sys.argv[1], 500)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    children = [subprocess.Popen([sys.executable, "-c", program, str(n)], **pipes) for n in range(8)]
    for child in children:
        child.stdout.readline()
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda child: child.communicate(b"\n", 120), children)) == [(b"", b"")] * 8
    assert_exactly(store, 4000)


def test_a_forked_child_writes_its_own_events_and_none_of_its_parents(store):
    program = """
memobs.configure(flush_interval=0.01)
with memobs.turn():
    for round in range(12):
        work(f"parent {round}", 100)
        if os.fork() == 0:
            work(f"child {round}", 100)
            sys.exit()
assert all(os.wait()[1] == 0 for _ in range(12))
"""
    python("-W", "ignore::DeprecationWarning", "-c", WORK + program)
    assert_exactly(store, 2400)


def test_a_fork_that_runs_no_python_hooks(store):
    program = """
import ctypes, time
work("parent")
memobs.flush(60)
time.sleep(0.1)
work("buffered", 1)
if ctypes.PyDLL(None).fork() == 0:
    work("child", 199)
    os._exit(0 if memobs.flush(60) else 1)
assert os.wait()[1] == 0
"""
    python("-c", WORK + program, env={"MEMOBS_FLUSH_INTERVAL": "60"})
    assert_exactly(store, 400)


def test_under_gevent_the_writer_is_a_real_thread(store):
    module("gevent")
    program = """
from gevent import monkey, joinall, spawn
monkey.patch_all()
native_id, threads = monkey.get_original("_thread", "get_native_id"), set()
memobs.configure(tokens=lambda text: threads.add(native_id()) or 1)
joinall([spawn(work, name, 100) for name in "ab"])
assert memobs.flush(60) and threads and native_id() not in threads
work("c", 100)
"""
    assert python("-c", WORK + program).stderr == ""
    assert_exactly(store, 300)


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing(store, tmp_path, method):
    program = f"""
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
if __name__ == "__main__":
    work("parent")
    context = multiprocessing.get_context("{method}")
    with ProcessPoolExecutor(2, context) as executor:
        list(executor.map(work, "abc"))
    with context.Pool(2) as pool:
        pool.map(work, "def")
"""
    (tmp_path / "pools.py").write_text(WORK + program)
    python("pools.py")
    assert_exactly(store, 1400)


def test_gunicorn_with_preload_and_recycling_workers(store, tmp_path):
    module("gunicorn")
    application = """
work("preload", 10)
def app(environ, start_response):
    if environ["QUERY_STRING"]:
        work(environ["QUERY_STRING"], 1)
    start_response("200 OK", [])
    return [str(os.getpid()).encode()]
"""
    (tmp_path / "site_app.py").write_text(WORK + application)
    address = f"127.0.0.1:{free_port()}"
    options = ["--preload", "--workers=3", "--max-requests=20", f"--bind={address}", "site_app:app"]
    command = [sys.executable, "-m", "gunicorn", *options]
    with running(command, f"http://{address}/", env=os.environ | {"HOME": str(tmp_path)}):
        workers = {get(f"http://{address}/?{n}").text for n in range(120)}
    assert len(workers) > 3
    assert_exactly(store, 130)


@pytest.mark.slow
def test_a_kill_at_any_moment_leaves_totals_that_match_the_rows(store):
    program = (
        WORK
        + "memobs.configure(flush_interval=0.01, buffer_events=500)\n"
        + "print(flush=True); work(sys.argv[1], 10**9)"
    )
    rng = random.Random(3)
    for round in range(8):
        with subprocess.Popen([sys.executable, "-c", program, str(round)], stdout=subprocess.PIPE) as child:
            child.stdout.readline()
            if round > 3:
                stored = store.metric("memobs_traces_total")
                eventually(lambda stored=stored: store.metric("memobs_traces_total") != stored)
            time.sleep(rng.uniform(0, 0.3))
            child.send_signal(signal.SIGKILL)
    db, totals = store.db, store.totals()
    assert db.value("PRAGMA integrity_check") == "ok"
    assert totals.of(Measure.TRACES) == db.value("SELECT count(*) FROM assemble_traces") > 0
    assert totals.of(Measure.TRACES) == db.value("SELECT sum(recall_count) FROM memory_entries")
    assert totals.of(Measure.DECISIONS) == db.value("SELECT count(*) FROM memory_decisions")
    assert totals.of(Measure.ENTRIES) == db.value("SELECT count(*) FROM memory_entries")


@pytest.mark.parametrize(
    "program",
    [
        "work('a')",
        "memobs.turn().__enter__(); work('a')",
        "import atexit; atexit.register(work, 'b', 100); work('a', 100)",
        "import atexit; atexit.register(work, 'a')",
        "import threading, time; threading.Thread(target=lambda: (time.sleep(0.2), work('a'))).start()",
    ],
)
def test_a_normal_exit_loses_nothing(store, program):
    assert python("-c", WORK + program).stderr == ""
    assert_exactly(store, 200)


def test_an_exit_waits_its_turn_behind_another_memobs_process(any_store):
    program = WORK + "work('a'); print(flush=True)"
    with any_store.db.exclusive():
        env = os.environ | {"MEMOBS_DB": any_store.location}
        child = subprocess.Popen([sys.executable, "-c", program], env=env, stdout=subprocess.PIPE)
        child.stdout.readline()
        time.sleep(process.EXIT_TIMEOUT + 2)
    child.communicate(timeout=60)
    assert_exactly(any_store, 200)


def test_an_exit_gives_up_on_a_dead_database_and_says_what_was_lost(tmp_path):
    done = python("-c", WORK + "work('a')", env={"MEMOBS_DB": str(tmp_path / "gone" / "m.db")})
    assert "its folder does not exist" in done.stderr
    assert "stopped with events that were not stored lost=400" in done.stderr
    assert done.stdout == ""


def test_an_exit_gives_up_on_a_server_that_never_answers():
    module("psycopg")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://127.0.0.1:{silent.getsockname()[1]}/memobs?connect_timeout=600"
        done = python("-c", WORK + "work('a')", env={"MEMOBS_DB": url})
    assert done.stderr == "memobs: stopped with events that were not stored lost=400\n"


def test_recording_starts_again_after_shutdown(store):
    for _ in range(3):
        memobs.record_decision("NOOP")
        memobs.shutdown()
    assert len(store.decisions) == 3


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_flush_replaces_a_dead_writer_thread(store, monkeypatch):
    memobs.record_decision("NOOP")
    worker = process._writers[None]
    with monkeypatch.context() as patch:
        patch.setattr(worker, "_round", sys.exit)
        worker._wakes.put(None)
        eventually(lambda: not worker._running)
    assert memobs.flush(60)
    assert len(store.decisions) == 1
