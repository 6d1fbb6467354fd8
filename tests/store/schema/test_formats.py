"""Every stored format stays readable and writable. tools/fixture.py says what the fixtures hold."""

import shutil
import signal
import subprocess
import sys

import pytest
from sqlalchemy import MetaData, NullPool, Table, create_engine

import memobs
from memobs import analysis
from memobs.core import clock
from memobs.store import open_database
from memobs.store.admin.erasure import erase
from memobs.store.admin.retention import prune
from memobs.store.read.history import archived_turn
from memobs.store.schema import migrations
from memobs.store.schema.tables import metadata
from memobs.store.schema.upgrade import FORMAT, FORMAT_TABLE
from tests.support.archive import parquet_rows, tables, views
from tests.support.store import Store
from tools import fixture


@pytest.fixture(params=["just made", *range(1, FORMAT + 1)])
def old(request, tmp_path):
    if request.param == "just made":
        fixture.make(tmp_path)
    else:
        shutil.copytree(fixture.FOLDER / f"format-{request.param}", tmp_path, dirs_exist_ok=True)
    store = Store(str(tmp_path / fixture.NAME))
    memobs.configure(db=store.location)
    yield store
    memobs.shutdown()
    store.close()


def test_it_is_read(old):
    assert tables(old.db).keys() == metadata.tables.keys()
    assert (old.live["ann", "home"], old.metric("memobs_decisions_total", op="UPDATE")) == (2, 2)
    assert analysis.sql(
        "SELECT turn, text FROM hits WHERE injected ORDER BY occurred_at", db=old.location
    ) == [
        {"turn": "old-ann", "text": "lives in Oslo"},
        {"turn": "new-ann", "text": "lives in Rome"},
    ]
    sizes = {"traces": 2, "hits": 4, "decisions": 2, "outcomes": 2, "entries": 4, "golden_results": 1}
    assert {name: len(rows) for name, rows in views(old.location, sizes).items()} == sizes
    (trace,), (decision,), (outcome,) = archived_turn(old.db, "old-ann")
    assert (trace.hits[1].text, decision.reason, outcome.answer) == ("喜歡喝茶", "said so", "In Oslo.")


def test_it_is_written_pruned_and_erased(old):
    memobs.record_decision("ADD", "home", "was imported before", owner="ann", event_id="old-ann")
    memobs.record_decision("UPDATE", "home", "was erased", owner="eve")
    memobs.record_recall("where?", [{"id": "home", "text": "lives in Rome"}], owner="ann")
    assert [decision.text_after for decision in old.decisions] == ["lives in Rome"]
    assert (len(old.entries), old.live["ann", "home"], old.traces[-1].stale) == (4, 3, 0)
    prune(old.db, clock.now())
    assert len(views(old.location, ["hits"])["hits"]) == 5
    erase(old.db, "ann")
    assert parquet_rows(f"{old.location}.archive") == []


KILLED = """
import os, signal, sys
from alembic import op
from memobs.store import open_database
create, tables = op.create_table, iter(range(6))
die = lambda: os.kill(os.getpid(), signal.SIGKILL)
op.create_table = lambda *a, **k: create(*a, **k) if next(tables) < 5 else die()
open_database(sys.argv[1])
"""


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_an_upgrade_that_is_killed_midway_loses_nothing(engine, tmp_path, request):
    shutil.copytree(fixture.FOLDER / "format-1", tmp_path, dirs_exist_ok=True)
    location = str(tmp_path / fixture.NAME)
    source = url = f"sqlite:///{location}"
    if engine == "postgresql":
        location = request.getfixturevalue("postgres").new_database()
        migrations.upgrade(url := location.replace("postgresql:", "postgresql+psycopg:"), "1")
        with create_engine(url, poolclass=NullPool).begin() as connection:
            for table, rows in contents(source).items():
                if rows and table != FORMAT_TABLE:
                    connection.execute(Table(table, MetaData(), autoload_with=connection).insert(), rows)
    before = contents(url)
    assert subprocess.run([sys.executable, "-c", KILLED, location]).returncode == -signal.SIGKILL
    assert contents(url) == before
    open_database(location).close()
    after = contents(url)
    assert after.pop(FORMAT_TABLE) != before.pop(FORMAT_TABLE)
    for table, rows in before.items():
        assert [{name: row[name] for name in rows[0]} for row in after[table]] == rows


def contents(url):
    with create_engine(url, poolclass=NullPool).connect() as connection:
        (found := MetaData()).reflect(connection)
        return {
            n: [dict(row) for row in connection.execute(t.select()).mappings()]
            for n, t in found.tables.items()
        }
