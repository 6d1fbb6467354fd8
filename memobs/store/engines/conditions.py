"""Conditions that keep their parameters with them, for queries that are put together from filters."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from memobs.store.engines.database import to_json


class Sql:
    def __init__(self, text: str, *parameters: object) -> None:
        self.text, self.parameters = text, parameters

    @classmethod
    def all(cls, conditions: Iterable[Sql | None]) -> Sql:
        return cls._joined("AND", conditions, "1 = 1")

    @classmethod
    def any(cls, conditions: Iterable[Sql | None]) -> Sql:
        return cls._joined("OR", conditions, "1 = 0")

    @classmethod
    def given(cls, text: str, value: object) -> Sql | None:
        """The condition, unless its value is None."""
        return None if value is None else cls(text, value)

    @classmethod
    def among(cls, column: str, values: Collection[object]) -> Sql:
        return cls(f"{column} IN ({', '.join('?' * len(values))})", *values) if values else cls.any([])

    @classmethod
    def tagged(cls, tags: Iterable[tuple[str, str]]) -> Sql:
        """True of the events that have all of *tags*."""
        return cls.all(cls("replace(tags, ?, '') <> tags", to_json(dict([tag]))[1:-1]) for tag in tags)

    @classmethod
    def _joined(cls, operator: str, conditions: Iterable[Sql | None], if_none: str) -> Sql:
        present = [condition for condition in conditions if condition]
        text = f" {operator} ".join(f"({condition.text})" for condition in present)
        return cls(text or if_none, *(value for condition in present for value in condition.parameters))
