"""The store equals a plain model of docs/curves.md: on every engine, by either route, in any batches."""

import os
import random
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, field

import pytest

import memobs
from memobs.store.schema.measures import Measure, TraceFlag
from tests.support.agent import ingesting
from tests.support.archive import T, command
from tests.support.clickhouse import rows_in

OWNERS, IDS, TEXTS = ("ann", "bob", "eve"), "abcdefgh", ("likes tea", "has a cat", "lives in Oslo")
EVENTS = 150
BATCH_SIZES = {"whole": [EVENTS], "large": [10, 40], "mixed": [1, 1, 2, 5, 20]}


@dataclass
class Entry:
    text: str | None = None
    outdated: set = field(default_factory=set)
    """The texts that a write has replaced. A listing may only word a text differently."""
    live: bool = True
    deleted: bool = False
    """An entry that a listing only lacks is not live, and yet a hit on it is not stale."""
    recalls: list = field(default_factory=list)

    def keep(self, text):
        self.text, self.live, self.deleted = text, True, False


class Model:
    """Its methods take what memobs's functions of the same names do, in order of time."""

    def __init__(self):
        self.entries, self.hits = defaultdict(Entry), []

    def record_decision(self, op, id, text, owner, at):
        entry = self.entries[owner, id]
        if op == "DELETE":
            entry.live, entry.deleted = False, True
        else:
            entry.outdated |= {entry.text} - {text}
            entry.keep(text)

    def record_recall(self, query, hits, injected, owner, at):
        for hit in hits:
            entry = self.entries[hit["owner"], hit["id"]]
            entry.text = entry.text or hit["text"]
            if hit["id"] in injected:
                entry.recalls.append(at)
            stale = entry.deleted or hit["text"] in entry.outdated - {entry.text}
            self.hits.append((at, hit["id"], hit["text"], hit["id"] in injected, stale))

    def record_inventory(self, entries, complete, owner, at):
        for (its_owner, _), entry in self.entries.items():
            if complete and owner in (None, its_owner):
                entry.live = False
        for listed in entries:
            self.entries[listed["owner"], listed["id"]].keep(listed["text"])


def random_calls(rng):
    """Names of functions with their arguments. They span several hours."""

    def memories(owner, count):
        return [{"id": id, "text": rng.choice(TEXTS), "owner": owner} for id in rng.sample(IDS, count)]

    for at in range(T, T + EVENTS * 300, 300):
        owner, dice = rng.choice(OWNERS), rng.random()
        if dice < 0.5:
            hits = memories(owner if rng.random() < 0.9 else rng.choice(OWNERS), rng.randrange(4))
            injected = [hit["id"] for hit in hits if rng.random() < 0.4]
            yield "record_recall", ("q", hits, injected), {"owner": owner, "at": at}
        elif dice < 0.93:
            op = rng.choice(["ADD", "UPDATE", "DELETE"])
            text = None if op == "DELETE" else rng.choice(TEXTS)
            yield "record_decision", (op, rng.choice(IDS), text), {"owner": owner, "at": at}
        else:
            owner = rng.choice([owner, None])
            listed = [each for one in ([owner] if owner else OWNERS) for each in memories(one, 5)]
            yield "record_inventory", (listed, rng.random() < 0.7), {"owner": owner, "at": at}


@pytest.mark.parametrize("route", ["embedded", "agent"])
def test_the_store_equals_the_model(any_store, route):
    store, models, clickhouse = any_store, {}, os.environ.get("MEMOBS_EVENTS")
    with ExitStack() as stack:
        if route == "agent":
            memobs.configure(endpoint=stack.enter_context(ingesting(store.location)))
        # Each seed and way of batching is a system of its own.
        for seed, batching in [(seed, batching) for seed in range(3) for batching in BATCH_SIZES]:
            rng, system, left = random.Random(seed), f"{seed}-{batching}", 0
            model = models[system] = Model()
            for name, arguments, origin in list(random_calls(rng)):
                if not left:
                    assert memobs.flush(60)
                    left = rng.choice(BATCH_SIZES[batching])
                getattr(model, name)(*arguments, **origin)
                getattr(memobs, name)(*arguments, **origin, system=system)
                left -= 1
            if clickhouse and batching == "whole":
                command("migrate", "--to", clickhouse, "--db", store.location)
        assert memobs.flush(60)
        memobs.shutdown()

    assert not clickhouse or rows_in(clickhouse, "SELECT 1 FROM assemble_traces LIMIT 1")
    entries = store.sql(
        "SELECT system, owner, id, live, recall_count, epoch(first_recalled_at), epoch(last_recalled_at) "
        "FROM entries ORDER BY ALL"
    )
    hits = store.sql(
        "SELECT system, epoch(occurred_at), memory_id, text, injected, stale FROM hits ORDER BY ALL"
    )
    for system, model in models.items():
        assert [row[1:] for row in entries if row[0] == system] == [
            (*key, e.live, len(e.recalls), min(e.recalls, default=None), max(e.recalls, default=None))
            for key, e in sorted(model.entries.items())
        ], system
        assert [row[1:] for row in hits if row[0] == system] == sorted(model.hits), system
        live, totals = [entry for entry in model.entries.values() if entry.live], store.totals(system)
        assert totals.of(Measure.ENTRIES) == len(live), system
        assert totals.of(Measure.NEVER_RECALLED) == sum(not entry.recalls for entry in live), system
        stale_traces = {at for at, _, _, injected, stale in model.hits if injected and stale}
        assert totals.of(Measure.TRACE_FLAGS, TraceFlag.STALE) == len(stale_traces), system
