"""Alembic migrations. A revision's id is the format version that it leads to."""

from __future__ import annotations

import os

from alembic import command
from alembic.config import Config
from sqlalchemy import create_engine, pool


def upgrade(url: str, revision: str = "head") -> None:
    config = Config()
    config.set_main_option("script_location", os.path.dirname(__file__).replace("%", "%%"))
    with create_engine(url, poolclass=pool.NullPool).begin() as connection:
        if connection.dialect.name == "sqlite":
            # Python's sqlite3 opens no transaction for DDL, and half an upgrade must not be kept.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        config.attributes["connection"] = connection
        command.upgrade(config, revision)
