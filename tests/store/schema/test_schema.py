"""The three descriptions of the tables agree, and a database that is not ours to write is left alone."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import create_engine, pool

from memobs.core.errors import MemobsError, StoreError
from memobs.store import open_database
from memobs.store.schema import migrations
from memobs.store.schema.tables import metadata
from memobs.store.schema.upgrade import FORMAT, FORMAT_TABLE
from tests.support import ROOT
from tests.support.archive import command
from tools.schema import generated_files

_DEFINITIONS = {
    "sqlite": ["SELECT name, sql FROM sqlite_master WHERE sql IS NOT NULL"],
    "postgresql": [
        "SELECT indexname, indexdef FROM pg_indexes WHERE schemaname = 'public'",
        "SELECT relname, reloptions::text FROM pg_class WHERE relname LIKE 'memory%' AND reloptions NOTNULL",
        "SELECT table_name, concat_ws(' ', column_name, data_type, is_nullable, column_default, "
        "rank() OVER (PARTITION BY table_name ORDER BY ordinal_position)) "  # A dropped column leaves a gap.
        "FROM information_schema.columns WHERE table_schema = 'public'",
    ],
}


def definitions(db):
    rows = [row for query in _DEFINITIONS[db.dialect] for row in db.query(query)]
    return {
        (name, "".join(sql.replace('"', "").split()))
        for name, sql in rows
        if not name.startswith(FORMAT_TABLE)
    }


def test_the_generated_files_are_current():
    expected = generated_files()
    stale = [path for path, text in expected.items() if not path.exists() or path.read_text() != text]
    assert not stale, "run python -m tools.schema"
    assert set((ROOT / "schema" / "tables").iterdir()) <= expected.keys()


def test_the_format_is_the_newest_migration():
    config = Config()
    config.set_main_option("script_location", migrations.__path__[0])
    assert ScriptDirectory.from_config(config).get_heads() == [str(FORMAT)]


def test_a_new_database_has_the_tables_that_sqlmodel_defines(any_store):
    with create_engine(any_store.db.sqlalchemy_url(), poolclass=pool.NullPool).connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": FORMAT_TABLE})
        assert compare_metadata(context, metadata) == []


def test_the_migrations_make_what_the_ddl_makes(any_store):
    db = any_store.db
    from_ddl = definitions(db)
    for table in (*metadata.tables, FORMAT_TABLE):
        db.execute(f"DROP TABLE {table}")
    migrations.upgrade(db.sqlalchemy_url())
    assert definitions(db) == from_ddl
    assert len(from_ddl) > len(metadata.tables)
    assert db.value(f"SELECT version_num FROM {FORMAT_TABLE}") == str(FORMAT)


def test_a_newer_format_is_refused(any_store):
    any_store.db.execute(f"UPDATE {FORMAT_TABLE} SET version_num = ?", [str(FORMAT + 1)])
    with pytest.raises(StoreError, match=f"has format {FORMAT + 1}.*upgrade memobs"):
        open_database(any_store.location, create=True)


def test_another_programs_file_is_refused_and_unchanged():
    with closing(sqlite3.connect("shop.db")) as connection:
        connection.execute("CREATE TABLE orders (id)")
    before = Path("shop.db").read_bytes()
    with pytest.raises(StoreError, match="another program's database"):
        open_database("shop.db", create=True)
    assert Path("shop.db").read_bytes() == before


def test_a_file_that_is_no_database_is_refused_and_unchanged():
    Path("notes.db").write_text("milk, eggs\n" * 100)
    with pytest.raises(MemobsError, match="not a database"):
        command("prune", "--older-than", "1d", "--db", "notes.db")
    assert Path("notes.db").read_text() == "milk, eggs\n" * 100


def test_postgres_may_hold_other_tables_unless_a_name_is_taken(postgres):
    url = postgres.new_database()
    postgres.execute("CREATE TABLE orders (id int); CREATE TABLE scheduled_jobs (id int)", url)
    with pytest.raises(StoreError, match="another program's table scheduled_jobs"):
        open_database(url, create=True)
    postgres.execute("DROP TABLE scheduled_jobs", url)
    with open_database(url, create=True) as db:
        assert db.table_names() == {*metadata.tables, FORMAT_TABLE, "orders"}
