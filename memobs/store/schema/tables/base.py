"""What the tables share."""

from __future__ import annotations

from typing import Any

from sqlalchemy import BigInteger, Double, Integer, Text
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel

_BIG = BigInteger().with_variant(Integer(), "sqlite")


class Table(SQLModel, registry=registry()):
    """A registry of its own, so that the host's ``SQLModel.metadata.create_all`` never sees these tables."""


def text(description: str, **options: Any) -> Any:
    return Field(description=description, sa_type=Text, **options)


def integer(description: str, **options: Any) -> Any:
    return Field(description=description, sa_type=_BIG, **options)


def real(description: str, **options: Any) -> Any:
    return Field(description=description, sa_type=Double, **options)


def flag(description: str) -> Any:
    return Field(description=description)


def moment(description: str, **options: Any) -> Any:
    return integer(f"{description}, in microseconds since 1970 UTC", **options)


def serial() -> Any:
    """A row number from the database. Pair it with `NEVER_REUSED`."""
    return integer("The row's number", primary_key=True)


def assigned(description: str) -> Any:
    """An integer primary key that memobs chooses itself."""
    return integer(description, primary_key=True, sa_column_kwargs={"autoincrement": False})


NEVER_REUSED = {"sqlite_autoincrement": True}
