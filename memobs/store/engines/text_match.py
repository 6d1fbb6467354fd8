"""Looking for a piece of text, whatever its case, spacing and Unicode form."""

from __future__ import annotations

import re

from memobs.errors import MemobsError
from memobs.store.engines.conditions import Sql
from memobs.store.engines.database import Database
from memobs.text.words import normalise

_MAX_LENGTH = 8_000

_WORDS = 3
_BYTES = {"sqlite": "length(CAST({} AS BLOB))", "postgresql": "octet_length({})"}
_LIKE = {"sqlite": "LIKE", "postgresql": "ILIKE"}


class TextMatch:
    """A text to search for. SQL narrows the rows down, and `found_in` decides in Python.

    SQL alone cannot decide, because neither engine folds case as Python does.
    """

    def __init__(self, text: str) -> None:
        if len(text) > _MAX_LENGTH:
            raise MemobsError(f"the text to look for is longer than the limit of {_MAX_LENGTH:,} characters")
        self.text, self.form = text, normalise(text)
        if not self.form:
            raise MemobsError("the text to look for is empty")

    def found_in(self, *texts: str | None) -> bool:
        return any(text and self.form in normalise(text) for text in texts)

    def may_be_in(self, db: Database, column: str) -> Sql:
        """True of every row that holds the text, and of every row that is not plain ASCII."""
        beyond_ascii = f"length({column}) < {_BYTES[db.dialect].format(column)}"
        if not self.form.isascii():
            return Sql(beyond_ascii)
        longest = sorted(re.findall("[a-z0-9]{1,100}", self.form), key=len, reverse=True)[:_WORDS]
        likes = Sql.all(Sql(f"{column} {_LIKE[db.dialect]} ?", f"%{word}%") for word in longest)
        return Sql.any([likes, Sql(beyond_ascii)])
