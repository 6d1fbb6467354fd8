"""A small host program, and the check that all of its events were stored once."""

WORK = """
import os, sys, memobs

@memobs.recall
def search(query, user_id):
    return [{"id": "shared", "text": "likes tea"}]

def work(name, count=200):
    for n in range(count):
        search(f"{name} {n}", "ann")
        memobs.record_decision("ADD", f"{name} {n}", f"fact {name} {n}", owner="ann")
"""


def assert_exactly(store, count):
    assert len({trace.query for trace in store.traces}) == len(store.traces) == count, len(store.traces)
    assert store.metric("memobs_decisions_total", op="ADD") == len(store.decisions) == count
    assert store.live["ann", "shared"] == store.metric("memobs_traces_total") == count
    assert store.metric("memobs_entries") == count + 1
