"""A page's request and its parameters. A bad parameter raises an error that says what was expected."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from itertools import islice
from typing import Generic, TypeVar

from memobs.core.clock import DAY
from memobs.core.errors import MemobsError
from memobs.core.tags import Segment
from memobs.explain.lookup import NotFoundError
from memobs.files.config_file import Config
from memobs.health import curves
from memobs.health.recent import RecentChecks
from memobs.store import Database, TextMatch, stored_name
from memobs.text.times import names_a_day, parse_moment

T = TypeVar("T")
Choice = TypeVar("Choice", bound=StrEnum)

PAGE_SIZE = 50
MAX_PAGES = 100


class FormError(MemobsError):
    """A mistake in what was typed, which a page can show beside its form."""


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    number: int
    more: bool


@dataclass(frozen=True)
class PageRequest:
    db: Database
    config: Config
    checks: RecentChecks
    now: int
    query: Mapping[str, str]
    mistakes: list[str] = field(default_factory=list)
    """Those that the page shows beside its form."""

    @cached_property
    def systems(self) -> list[str]:
        return curves.systems(self.db)

    @property
    def system(self) -> str | None:
        name = self.query.get("system")
        if name is not None and name not in self.systems:
            raise NotFoundError(f"there is no system {name!r:.80}")
        return name

    @property
    def system_or_first(self) -> str:
        if not self.systems:
            raise NotFoundError("nothing has been recorded yet")
        return self.system or self.systems[0]

    def required(self, key: str) -> str:
        if key not in self.query:
            raise MemobsError(f"the address needs ?{key}=")
        return self.query[key].strip()

    def name(self, key: str) -> str | None:
        """Read a name or an id, in the form in which the database stores it."""
        return stored_name(self.db, self.query.get(key, "").strip() or None)

    def text_match(self, key: str) -> TextMatch | None:
        return TextMatch(self.query[key]) if self.query.get(key, "").strip() else None

    def moment(self, key: str) -> int | None:
        try:
            return parse_moment(self.query.get(key), self.now)
        except MemobsError as error:
            raise FormError(f"{key}: {error}") from None

    def period(self, first: str, last: str) -> tuple[int | None, int | None]:
        """A day that ends the period is part of it."""
        start, end = self.moment(first), self.moment(last)
        if end is not None and names_a_day(self.query[last]):
            end += DAY
        if start is not None and end is not None and start >= end:
            raise FormError(f"the range must begin before it ends, and “{first}” is after “{last}”")
        return start, end

    @property
    def segment(self) -> Segment | None:
        name, equals, value = map(str.strip, self.query.get("tag", "").partition("="))
        if (name or equals) and not (name and value):
            raise FormError("write a tag like release=v2.4")
        return Segment(name, value) if name else None

    def number(self, key: str) -> int | None:
        if key in self.query and not re.fullmatch("[0-9]{1,17}", self.query[key]):
            raise MemobsError(f"{key} must be a whole number of up to 17 digits, not {self.query[key]!r:.40}")
        return int(self.query[key]) if key in self.query else None

    def choice(self, key: str, among: type[Choice]) -> Choice | None:
        try:
            return among(self.query[key]) if key in self.query else None
        except ValueError:
            raise MemobsError(
                f"{key} must be one of {', '.join(among)}, not {self.query[key]!r:.40}"
            ) from None

    def page_of(self, found: Iterator[T]) -> Page[T]:
        number = self.number("page") or 1
        if number > MAX_PAGES:
            raise MemobsError(f"a list has at most {MAX_PAGES} pages; narrow the search")
        items = list(islice(found, (number - 1) * PAGE_SIZE, number * PAGE_SIZE + 1))
        return Page(items[:PAGE_SIZE], number, len(items) > PAGE_SIZE)
