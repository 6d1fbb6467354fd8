"""Three replicas of the agent on one real PostgreSQL, behind a balancer, while everything is killed."""

import os
import random
import subprocess
import sys
import time
from contextlib import ExitStack, closing

import httpx

from memobs.core import protocol
from memobs.store import open_database
from tests.support.agent import post
from tests.support.http import answering
from tests.support.postgres import PostgresServer
from tests.support.servers import eventually, free_port, running
from tests.support.store import Store

SENDER = """
import random, select, sys, memobs
rng, turns = random.Random(), 0
while not select.select([sys.stdin], [], [], 0.02)[0]:
    for _ in range(5):
        owner, turns = f"u{rng.randrange(40)}", turns + 1
        hits = [{"id": f"{owner}-{n}", "text": f"Fact {n}", "owner": owner} for n in rng.sample(range(9), 3)]
        memobs.record_recall("q", hits, owner=owner)
        memobs.record_decision("ADD", f"{owner}-{rng.randrange(9)}", "Another fact", owner=owner)
assert memobs.flush(200)
print(turns)
"""


def test_totals_and_recall_counts_are_exact_while_replicas_and_the_server_are_killed():
    rng, ports = random.Random(1), [free_port() for _ in range(3)]

    def balance(request):
        batch = {protocol.BATCH_HEADER: request.headers[protocol.BATCH_HEADER]}
        try:
            reply = post(f"http://127.0.0.1:{rng.choice(ports)}", request.body, **batch)
        except httpx.TransportError:
            return 502, "no upstream"
        return reply.status_code, reply.json()

    with PostgresServer() as server, ExitStack() as stack:
        url = server.new_database()
        open_database(url, create=True).close()

        def start(port):
            serve = [sys.executable, "-m", "memobs", "serve", "--ingest", "--port", port, "--db", url]
            return stack.enter_context(running(serve, f"http://127.0.0.1:{port}/healthz"))

        def counted(measure):
            """What the replicas have folded by themselves."""
            with open_database(url) as db:
                return db.value("SELECT sum(amount) FROM rollup_totals WHERE measure = ?", [measure]) or 0

        def let_some_through():
            before = counted("traces")
            eventually(lambda: counted("traces") > before + 100)
            time.sleep(rng.random() / 2)

        replicas, balancer = {port: start(port) for port in ports}, stack.enter_context(answering(balance))
        # The last sender writes straight to the database.
        senders = [
            stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-c", SENDER],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                    env=os.environ | {"MEMOBS_FLUSH_INTERVAL": "0.05", **target},
                )
            )
            for target in [{"MEMOBS_ENDPOINT": balancer}] * 3 + [{"MEMOBS_DB": url}]
        ]
        for with_the_server in (False, True, False):
            let_some_through()
            replicas[port := rng.choice(ports)].kill()
            replicas[port].wait()
            if with_the_server:
                server.stop("immediate")
                server.start()
            replicas[port] = start(port)
        let_some_through()
        replicas[ports[0]].kill()  # For good: the others must take over whatever it had accepted.
        for sender in senders:
            print(file=sender.stdin, flush=True)
        turns = sum(int(sender.communicate()[0]) for sender in senders)
        eventually(lambda: counted("traces") + counted("decisions") >= 2 * turns)

        with closing(Store(url)) as store:
            for view in ("traces", "decisions"):
                assert store.sql(f"SELECT count(*) FROM {view}") == [(turns,)]
            assert (store.metric("memobs_traces_total"), store.metric("memobs_decisions_total")) == (
                turns,
                turns,
            )
            assert (len(store.live), store.metric("memobs_entries")) == (360, 360)
            recalled = dict.fromkeys(store.live, 0)
            for hit in (hit for trace in store.traces for hit in trace.hits):
                recalled[hit.owner, hit.id] += 1
            assert (store.live, sum(recalled.values())) == (recalled, 3 * turns)
            assert not store.metric("memobs_events_dropped_total")
