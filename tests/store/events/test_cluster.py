"""What is sent to a cluster, which a recording client stands in for; and a delete that fails."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest

import memobs
from memobs.core.clock import SECOND
from memobs.core.errors import EventStoreError
from memobs.store import shipping
from memobs.store.admin.retention import prune
from memobs.store.engines.conditions import Sql
from tests.support import module
from tests.support.archive import T
from tests.support.clickhouse import rows_in


def cluster_of(replicas, monkeypatch):
    module("clickhouse_connect")
    from memobs.store.events.clickhouse import ClickHouse

    sent = []

    def note(text, *_, settings=None):
        sent.append((text, settings))
        return SimpleNamespace(result_rows=[(replicas,)])

    client = SimpleNamespace(query=note, command=note, insert=note)
    monkeypatch.setattr(ClickHouse, "_client", lambda self: nullcontext(client))
    return ClickHouse("clickhouse://localhost/db?cluster=c", "id", True, []), sent


@pytest.mark.parametrize(("replicas", "quorum"), [(2, 0), (3, "auto")])
def test_an_insert_outlives_one_failed_replica(monkeypatch, replicas, quorum):
    cluster, sent = cluster_of(replicas, monkeypatch)
    cluster.append("turn_outcomes", ["pk"], [(1,)], "token")
    assert sent[-1][1]["insert_quorum"] == quorum


def test_an_erasure_waits_for_the_running_replicas_and_is_not_logged(monkeypatch):
    cluster, sent = cluster_of(2, monkeypatch)
    cluster.catch_up()
    cluster.delete("turn_outcomes", Sql("owner = ?", "ana"))
    assert sent[0][0] == "SYSTEM SYNC REPLICA ON CLUSTER 'c' assemble_traces_local LIGHTWEIGHT"
    statement, settings = sent[-1]
    assert statement == "ALTER TABLE turn_outcomes_local ON CLUSTER 'c' DELETE WHERE pk IN (2)"
    assert (settings["mutations_sync"], settings["distributed_ddl_output_mode"]) == (1, "throw_only_active")
    assert {settings["log_queries"] for _, settings in sent} == {0}


def test_a_prune_that_fails_stops_no_shipping(store, clickhouse, monkeypatch):
    def fail(self):
        raise EventStoreError("a replica is down")

    memobs.configure(events=clickhouse)
    memobs.record_outcome(True, at=T)
    assert store.db
    monkeypatch.setattr("memobs.store.events.clickhouse.ClickHouse.delete_pruned", fail)
    prune(store.db, (T + 1) * SECOND)
    memobs.record_outcome(False, at=T + 86_400)
    shipping.ship(store.db, clickhouse)
    assert rows_in(clickhouse, "SELECT count() FROM turn_outcomes") == [(2,)]
    assert [outcome.success for outcome in store.outcomes] == [False]
