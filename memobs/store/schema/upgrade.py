"""Making a new database, upgrading an older one, and refusing a newer one."""

from __future__ import annotations

import os
import re
from contextlib import nullcontext

from memobs.core import forks
from memobs.core.errors import StoreError
from memobs.store.engines.database import Database

FORMAT = 3
"""The newest Alembic revision."""

FORMAT_TABLE = "memobs_format"


def ensure_schema(db: Database, create: bool) -> None:
    if _format(db) is None:
        if not create:
            raise StoreError(f"{db.name} holds no memobs data; name your database with --db or MEMOBS_DB")
        _refuse_foreign(db)
        with db.writing():
            if _format(db) is None:
                _create(db)
    found = _format(db) or 0
    if found > FORMAT:
        raise StoreError(
            f"{db.name} has format {found}, and this memobs reads up to format {FORMAT}; upgrade memobs"
        )
    if found < FORMAT:
        try:
            with forks.held_off():
                from sqlalchemy.exc import DBAPIError

                from memobs.store.schema.migrations import upgrade
        except ImportError:
            raise StoreError(
                f"{db.name} has format {found}, and memobs-sdk cannot upgrade it; "
                "run `memobs doctor` on it once, from the whole memobs"
            ) from None
        try:
            with db.exclusive(), forks.held_off() if db.dialect == "sqlite" else nullcontext():
                upgrade(db.sqlalchemy_url())
        except DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            raise StoreError(
                f"{db.name} cannot be upgraded from format {found}: {cause}; "
                "run `memobs doctor` once as a user who may create its tables"
            ) from None
    ((db.id, key),) = db.query("SELECT database_id, hash_key FROM memobs_state")
    db.hash_key = bytes.fromhex(key)


def _format(db: Database) -> int | None:
    if FORMAT_TABLE not in db.table_names():
        return None
    return int(db.value(f"SELECT version_num FROM {FORMAT_TABLE}"))


def _refuse_foreign(db: Database) -> None:
    tables = db.table_names()
    if not tables or FORMAT_TABLE in tables:
        return
    if db.dialect == "sqlite":
        raise StoreError(f"{db.name} is another program's database; give memobs a file of its own")
    if taken := tables.intersection(re.findall(r"CREATE TABLE (\w+)", _ddl(db))):
        raise StoreError(
            f"{db.name} has another program's table {min(taken)}; give memobs a database or schema of its own"
        )


def _ddl(db: Database) -> str:
    # From generated DDL, which a test holds equal to the migrations: importing Alembic and SQLModel
    # would cost the host half a second and 40 MB.
    with open(os.path.join(os.path.dirname(__file__), "ddl", f"{db.dialect}.sql"), encoding="utf-8") as file:
        return file.read()


def _create(db: Database) -> None:
    for statement in filter(str.strip, _ddl(db).split(";\n")):
        db.execute(statement)
    db.execute(f"INSERT INTO {FORMAT_TABLE} (version_num) VALUES (?)", [str(FORMAT)])
    db.execute(
        "INSERT INTO memobs_state (database_id, hash_key, revision, last_entry, last_version) "
        "VALUES (?, ?, 0, 0, 0)",
        [os.urandom(6).hex(), os.urandom(32).hex()],
    )
