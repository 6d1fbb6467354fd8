"""The rows of a user's file: their fields, the spellings of those, and their limits."""

from __future__ import annotations

import difflib
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from memobs.core.errors import MemobsError
from memobs.text.words import normalise

SINGLE_FIELDS = ("id", "query", "owner", "category")

LIST_FIELDS = ("expected", "expected_text", "forbidden", "forbidden_text")

FIELDS = SINGLE_FIELDS + LIST_FIELDS

MAX_CASES = 100_000

MAX_VALUES = 1_000

MAX_TEXT = 100_000

_OTHER_NAMES = {"question": "query", "user_id": "owner", "user": "owner"}


class Row(NamedTuple):
    """One record of a file, not yet validated, with its place for error messages."""

    place: str
    fields: Mapping[Any, Any]


@lru_cache(maxsize=1024)
def field_name(heading: object) -> str:
    """Turn ``" Expected Text"``, ``expected-text`` or ``expectedText`` into ``expected_text``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(heading).replace("\ufeff", ""))
    return re.sub(r"[\s_-]+", "_", normalise(spaced))


@lru_cache(maxsize=1024)
def meant(name: str) -> str | None:
    """The field that an unknown *name* was probably meant to be."""
    if name.startswith("query") and name.endswith("id"):
        return None  # Searching for a query_id would find nothing.
    close = difflib.get_close_matches(name[:40], FIELDS, n=1, cutoff=0.75)
    return _OTHER_NAMES.get(name) or (close[0] if close else None)


def too_many(place: str) -> MemobsError:
    return MemobsError(f"{place}: more cases than the limit of {MAX_CASES:,}")
