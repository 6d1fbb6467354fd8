"""What only a server can do to a writer. The counting rules run on PostgreSQL in their own files."""

import select
import socket
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import memobs
from memobs.core.errors import MemobsError, StoreBusyError, StoreError
from memobs.store import open_database
from memobs.store.engines.database import replacing
from memobs.store.schema.measures import Measure
from tests.support import module
from tests.support.archive import command
from tests.support.servers import eventually, free_port, get, memobs_serve
from tests.support.store import Store

module("psycopg")

from memobs.store.engines import postgres as engine  # noqa: E402

WRITER = """
import random, sys, memobs
memobs.configure(db=sys.argv[1])
for phase in range(2):
    for n in range(150):
        ids = random.sample(range(12), 4)
        memobs.record_recall("q", [{"id": f"m{id}", "text": f"fact {id}"} for id in ids], owner="ann")
        memobs.record_decision("NOOP", owner="ann")
        if n % 10 == 0 and not phase:
            assert memobs.flush(120)
    print("recorded", flush=True)
    input()
assert memobs.flush(120)
"""


@pytest.fixture
def store(postgres):
    store = Store(postgres.new_database())
    memobs.configure(db=store.location)
    yield store
    memobs.shutdown()
    store.close()


def test_writers_that_start_together_and_live_through_a_crash_count_exactly(postgres, store):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, store.location], **options) for _ in range(4)]
    try:
        assert [writer.stdout.readline() for writer in writers] == ["recorded\n"] * 4
        postgres.stop("immediate")
        try:
            for writer in writers:
                print(file=writer.stdin, flush=True)
                assert writer.stdout.readline() == "recorded\n"
                print(file=writer.stdin, flush=True)
                assert "cannot record, and will keep trying" in writer.stderr.readline()
        finally:
            postgres.start()
        for writer in writers:
            assert writer.wait(120) == 0
            assert "internal error" not in writer.stderr.read()
    finally:
        for writer in writers:
            writer.kill()
            writer.communicate()
    assert len(store.traces) == len(store.decisions) == 1_200
    assert store.totals().of(Measure.TRACES) == store.totals().of(Measure.DECISIONS) == 1_200
    assert (len(store.live), sum(store.live.values())) == (12, 4_800)
    assert store.db.value("SELECT sum(deadlocks) FROM pg_stat_database") == 0


def test_many_may_create_the_tables_at_once(postgres):
    url = postgres.new_database()
    # A role's default must not give a waiting process a snapshot from before the tables were made.
    url += "?options=" + quote("-c default_transaction_isolation=serializable")

    def identify(_):
        with open_database(url, create=True) as db:
            return db.id

    with ThreadPoolExecutor(12) as threads:
        assert len(set(threads.map(identify, range(12)))) == 1


@pytest.mark.parametrize("committed", [False, True])
def test_a_batch_whose_connection_drops_at_the_commit_is_stored_once(store, monkeypatch, committed):
    admin, execute, drops = store.db, engine.Postgres.execute, []

    def dropping(db, sql, parameters=()):
        if sql == "COMMIT" and not drops and db.value("SELECT count(*) FROM assemble_traces"):
            drops.append(db.value("SELECT pg_backend_pid()"))
            if committed:
                execute(db, sql)
            admin.query("SELECT pg_terminate_backend(?, 60000)", drops)
        return execute(db, sql, parameters)

    monkeypatch.setattr(engine.Postgres, "execute", dropping)
    memobs.record_recall("q", [{"id": "a", "text": "likes tea"}], owner="ann")
    assert (len(store.traces), store.live, len(drops)) == (1, {("ann", "a"): 1}, 1)
    assert store.totals().of(Measure.TRACES) == 1


def test_a_writer_that_stalls_with_the_lock_is_cut_off(store, monkeypatch):
    stalled = store.db
    monkeypatch.setattr(engine, "MAX_STALL", 0.2)

    def stall():
        with stalled.writing():
            stalled.insert("label_values", ["label", "name"], [("kind", "half-written")])
            monkeypatch.setattr(engine, "MAX_STALL", 60)
            with open_database(store.location, timeout=60) as other, other.writing():
                assert other.query("SELECT name FROM label_values") == []

    with pytest.raises(StoreError, match=r"idle-in-transaction|closed"):
        stall()


def test_waiting_for_the_lock_has_a_limit(store):
    with store.db.writing(), open_database(store.location, timeout=0.05) as other:
        with pytest.raises(StoreBusyError, match="locked by another memobs process"), other.writing():
            pass
        assert other.value("SELECT 1") == 1


def test_connections_probe_for_a_vanished_server_unless_the_url_says_otherwise(store):
    store.db.close()
    with open_database(f"{store.location}?keepalives_idle=77") as db:
        used = db._connection.info.get_parameters()
    assert (used["keepalives_idle"], used["tcp_user_timeout"]) == ("77", "30000")


def test_recording_goes_on_when_the_tables_are_dropped(postgres, store):
    memobs.record_decision("ADD", "a", "likes tea", owner="ann")
    assert len(store.decisions) == 1
    postgres.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public", store.location)
    memobs.record_decision("ADD", "b", "likes jam", owner="ann")
    assert store.live == {("ann", "b"): 0}


def test_rows_are_sent_by_copy(store):
    store.db.execute(
        "CREATE TABLE sent (statement text); "
        "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS "
        "'BEGIN INSERT INTO sent VALUES (current_query()); RETURN NULL; END'; "
        "CREATE TRIGGER noting AFTER INSERT ON assemble_traces EXECUTE FUNCTION note()"
    )
    memobs.record_recall("q", [])
    assert store.db.value("SELECT statement FROM sent").startswith("COPY assemble_traces")


def test_bulk_statements_keep_every_value(any_store):
    db, columns = any_store.db, ("k", "n", "x", "b")
    db.execute("CREATE TABLE t (k text PRIMARY KEY, n bigint, x double precision, b boolean)")
    awkward = st.sampled_from(["\\N", "\\.", "a\tb\r\n", "?%s", "null", '"', ""])
    rows = st.tuples(
        awkward | st.text(st.characters(codec="utf-8", exclude_characters="\0")),
        st.none() | st.integers(-(2**63), 2**63 - 1),
        st.none() | st.floats(allow_nan=False, allow_infinity=False),
        st.none() | st.booleans(),
    )

    @settings(max_examples=40)
    @given(st.lists(rows, unique_by=lambda row: row[0], max_size=6), st.booleans())
    def check(rows, upsert):
        with db.writing():
            db.execute("DELETE FROM t")
            db.insert("t", columns, rows, replacing(["k"], columns) if upsert else "")
            assert set(db.query("SELECT * FROM t")) == set(rows)
            found = db.select_for([row[:1] for row in rows], ["k", "n"], "CROSS JOIN t WHERE k = k0")
            assert set(map(tuple, found)) == {row[:2] for row in rows}
            assert db.delete("t", "k", [row[0] for row in rows]) == len(rows)

    check()


class TestSetUp:
    def test_a_role_without_rights_is_told_so_and_loses_nothing(self, postgres, store, caplog):
        postgres.execute("CREATE ROLE newcomer LOGIN PASSWORD 'pw'")
        url = store.location.replace("memobs@", "newcomer:pw@")
        store.db.close()
        memobs.configure(db=url)
        memobs.record_decision("ADD", "a", "likes tea")
        eventually(lambda: not memobs.flush(0.1) and "permission denied for table" in caplog.text)
        assert "grant this role" in caplog.text
        postgres.execute(
            "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO newcomer; "
            "GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO newcomer",
            store.location,
        )
        store.close()
        assert len(store.decisions) == 1

    def test_a_read_only_connection_reads_and_says_why_it_cannot_write(self, store):
        memobs.record_decision("ADD", "a", "likes tea")
        assert memobs.flush(120)
        url = f"{store.location}?options={quote('-c default_transaction_read_only=on')}"
        assert "likes tea" in command("sql", "SELECT text FROM entries", "--db", url)
        with pytest.raises(MemobsError, match="must write to the primary"):
            command("erase", "--owner", "x", "-y", "--db", url)

    def test_a_schema_of_its_own(self, postgres):
        base = postgres.new_database()
        url = f"{base}?options={quote('-c search_path=watching')}"
        with pytest.raises(StoreError, match="create the schema that search_path names"):
            open_database(url, create=True)
        postgres.execute("CREATE SCHEMA watching", base)
        with open_database(url, create=True) as db:
            assert db.value("SELECT count(*) FROM watching.memobs_state") == 1

    def test_an_encoding_that_cannot_hold_every_text_is_refused(self, postgres):
        with pytest.raises(StoreError, match="encoded in LATIN1"):
            open_database(postgres.new_database("TEMPLATE template0 ENCODING 'LATIN1'"), create=True)


class TestPasswords:
    @pytest.mark.parametrize(
        "url",
        [
            "postgresql://ann:hunter2@{address}/db",
            "postgresql://ann@{address}/db?password=hunter2",
            "postgresql://ann@{address}/db?sslpassword=hunter2&password=hunter2",
            "postgresql://ann:hunter2%zz@{address}/db",
            "postgresql://ann:x@hunter2@{address}/db",
            "postgresql://ann:hunter2/x@{address}/db",
            "postgresql://ann:12/hunter2@{address}/db",
            "postgresql://ann:hunter2/?x=y@{address}/db",
            "postgresql://ann:hunter2 x@{address}/db",
            "postgresql://{address}?password=x@hunter2",
            "postgresql://ann@{address}/db?password=x&hunter2",
            "postgresql://ann@{address}/db?pasword=hunter2",
            "postgresql://ann:hunter2@[::1/db",
            "postgresql://ann:hunter2@{address}/db?sslmode=hunter2",
            "postgresql://ann:hunter2@{address}/db?connect_timeout=hunter2",
        ],
    )
    def test_no_failure_shows_one(self, postgres, url):
        for port in (postgres.port, free_port()):
            with pytest.raises(StoreError) as caught:
                open_database(url.format(address=f"127.0.0.1:{port}"))
            assert "hunter2" not in "".join(traceback.format_exception(caught.value))

    def test_one_with_any_characters_works_encoded_and_is_not_in_the_name(self, postgres, store):
        password = "p@ss/w?rd &%#é"
        postgres.execute(f"CREATE ROLE careful LOGIN SUPERUSER PASSWORD '{password}'")
        plain, encoded = store.location.replace("memobs@", "careful@"), quote(password, safe="")
        for url in (plain.replace("@", f":{encoded}@"), f"{plain}?password={encoded}"):
            with open_database(url, create=True) as db:
                assert db.name == plain


def test_a_batch_that_outlasts_the_statement_timeout_is_stored_in_parts(postgres):
    url = postgres.new_database()
    open_database(url, create=True).close()
    postgres.execute(
        "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql "
        "AS 'BEGIN PERFORM pg_sleep(0.005); RETURN NEW; END';"
        "CREATE TRIGGER slow BEFORE INSERT ON assemble_traces FOR EACH ROW EXECUTE FUNCTION slow()",
        url,
    )
    memobs.configure(db=f"{url}?options=-cstatement_timeout%3D500", flush_interval=600)
    for number in range(300):
        memobs.record_recall("q", [{"id": number, "text": "a fact"}])
    assert memobs.flush(120)
    with open_database(url) as db:
        assert db.value("SELECT count(*) FROM assemble_traces") == 300
        assert db.value("SELECT sum(recall_count) FROM memory_entries") == 300


def test_abandoned_scrapes_take_few_connections(postgres):
    url = postgres.new_database()
    connections = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
    with open_database(url, create=True) as db, memobs_serve("--db", url) as address:
        with open_database(url) as blocker, blocker.writing():
            blocker.execute("LOCK TABLE rollup_totals")
            host, port = address.split(":")
            scrapes = [socket.create_connection((host, port)) for _ in range(130)]
            for scrape in scrapes:
                scrape.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
            refused = select.select(scrapes, [], [], 120)[0][0]
            assert b" 503 " in refused.recv(100)
            assert db.value(connections) < 10
            for scrape in scrapes:
                scrape.close()
        assert eventually(lambda: get(f"http://{address}/metrics").is_success)


def test_a_url_with_spaces_survives_being_passed_on(postgres):
    url = f"{postgres.new_database()}?options=-c%20work_mem%3D7MB"
    with (
        open_database(url, create=True) as db,
        open_database(memobs.core.settings.load(db=db.sqlalchemy_url()).db) as again,
    ):
        assert again.value("SHOW work_mem") == "7MB"


def test_an_unknown_option_is_named(postgres):
    with pytest.raises(MemobsError, match="pgbouncer"):
        open_database(f"{postgres.new_database()}?pgbouncer=true")
