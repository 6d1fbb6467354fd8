"""Looking at everything that a store holds, for the tests of pruning, erasure and migration."""

import shutil
from pathlib import Path

import duckdb
from typer.testing import CliRunner

import memobs
from memobs import analysis
from memobs.cli.app import app
from memobs.core.discovery import modules_in
from memobs.export.prometheus import read_families
from memobs.files import config_file
from memobs.store.archive.views import VIEWS
from memobs.store.engines.conditions import Sql
from memobs.store.events.stores import select
from memobs.store.schema.rows import EVENT_TABLES
from memobs.store.schema.tables import metadata

T = 1_767_225_600  # 2026-01-01T00:00:00Z


def command(*arguments, expect=0, **options):
    """Run a command in this process, and give what it printed. `MemobsError` is raised, not shown."""
    modules_in("memobs.cli.commands")
    assert memobs.flush(120)
    result = CliRunner().invoke(app, list(arguments), catch_exceptions=False, **options)
    assert result.exit_code == expect, result.output
    return result.stdout


def views(location, names=VIEWS):
    with analysis.connect(location, views=names) as duck:
        return {name: duck.execute(f"FROM {name} ORDER BY ALL").fetchall() for name in names}


def tables(db):
    """Every table's rows, with those that have gone to ClickHouse."""

    def rows(name, columns):
        if name in EVENT_TABLES:
            return select(db, name, columns, Sql.all([]))
        return db.query(f"SELECT {', '.join(columns)} FROM {name}")

    return {
        name: sorted(rows(name, table.columns.keys()), key=_comparable)
        for name, table in metadata.tables.items()
    }


def _comparable(row):
    return [(value is not None, value) for value in row]


def metrics(db):
    """Those of the traffic and the curves. The rest tell of the process and the time."""
    wanted = ("entries", "recall", "decisions", "never_recalled", "traces", "outcomes", "golden")
    return {
        (sample.name, *sorted(sample.labels.items())): sample.value
        for family in read_families(db, config_file.Config())
        for sample in family.samples
        if sample.name.removeprefix("memobs_").startswith(wanted)
    }


def files_in(folder):
    return sorted(path for path in Path(folder).rglob("*") if path.is_file())


def parquet_rows(folder):
    """Every file's rows, read with no help from memobs."""
    with duckdb.connect() as duck:
        read = "FROM read_parquet(?, hive_partitioning = false)"
        return [row for path in files_in(folder) for row in duck.execute(read, [str(path)]).fetchall()]


def copies(store, folder, count):
    """Of a SQLite store and its archive."""
    store.db.query("PRAGMA wal_checkpoint(TRUNCATE)")
    paths = [f"{folder}/copy-{n}.db" for n in range(count)]
    for path in paths:
        shutil.copy(store.location, path)
        if Path(f"{store.location}.archive").exists():
            shutil.copytree(f"{store.location}.archive", f"{path}.archive")
    return paths


def fill_other_tables(db, owner, words):
    """Put a row in every table that is empty and has an owner, with *words* in its every other text."""
    for name, table in metadata.tables.items():
        if name in EVENT_TABLES and select(db, name, ["pk"], Sql("owner = ?", owner)):
            continue
        if "owner" in table.columns and not db.value(f"SELECT count(*) FROM {name} WHERE owner = ?", [owner]):
            add_row(db, table, owner, words)


def add_row(db, table, owner, words):
    samples = {str: words, int: 2**40 + len(owner), float: 0.1 + 0.2, bool: True}
    row = {
        column.name: owner if column.name == "owner" else samples[column.type.python_type]
        for column in table.columns
        if column is not table.autoincrement_column
    }
    with db.writing():
        db.insert(table.name, list(row), [list(row.values())])
