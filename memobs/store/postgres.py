"""PostgreSQL, through psycopg."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from memobs.errors import StoreBusyError, StoreError
from memobs.store.database import Database, Row

try:
    import psycopg
except ImportError:
    raise StoreError("a postgresql:// database needs psycopg; install memobs[postgres]") from None

_WRITER_LOCK = 0x6D656D6F6273  # "memobs"


class Postgres(Database):
    dialect = "postgresql"

    def __init__(self, url: str, patience: float) -> None:
        self._url = url
        self.name = re.sub(r"(://[^:/]*:).*@", r"\1***@", url.partition("?")[0])
        with self._translated():
            self._connection = psycopg.connect(
                url, autocommit=True, connect_timeout=5, prepare_threshold=None
            )
        self.execute(f"SET lock_timeout = {round(patience * 1000)}")

    def execute(self, sql: str, parameters: Row = ()) -> int:
        with self._translated():
            return self._run(sql, parameters).rowcount

    def query(self, sql: str, parameters: Row = ()) -> list[Any]:
        with self._translated():
            return self._run(sql, parameters).fetchall()

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._translated(), self._connection.transaction():
            self.query(f"SELECT pg_advisory_xact_lock({_WRITER_LOCK})")
            yield

    @contextmanager
    def reading(self) -> Iterator[None]:
        if self._connection.info.transaction_status != psycopg.pq.TransactionStatus.IDLE:
            yield
            return
        with self._translated(), self._connection.transaction():
            self.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        self.query(f"SELECT pg_advisory_lock({_WRITER_LOCK})")
        try:
            yield
        finally:
            self.query(f"SELECT pg_advisory_unlock({_WRITER_LOCK})")

    def table_names(self) -> set[str]:
        return {
            name
            for (name,) in self.query("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
        }

    def sqlalchemy_url(self) -> str:
        return self._url.replace("postgresql://", "postgresql+psycopg://", 1)

    def close(self) -> None:
        self._connection.close()

    def _run(self, sql: str, parameters: Row) -> psycopg.Cursor[Any]:
        return self._connection.execute(sql.replace("%", "%%").replace("?", "%s"), parameters)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except psycopg.errors.LockNotAvailable as error:
            raise StoreBusyError(f"{self.name} is locked by another memobs process") from error
        except (psycopg.OperationalError, psycopg.InterfaceError) as error:
            raise StoreError(f"{self.name}: {str(error).splitlines()[0]}") from error
