"""Reading what an adapter's ``list`` returned."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from memobs.capture import outlet, shapes
from memobs.core.events import Hit
from memobs.integrations.adapter import Partial

MAX_ENTRIES = 100_000
"""The most entries that are read from one listing. A longer listing counts as partial."""


class Listing(NamedTuple):
    entries: tuple[Hit, ...]
    complete: bool


def read_listing(listed: Any) -> Listing:
    if listed is None:
        raise shapes.UnreadableError(listed)  # A forgotten ``return`` must not look like an empty store.
    items = list(islice(listed, MAX_ENTRIES + 1)) if isinstance(listed, Iterator) else listed
    entries = shapes.read_entries(items, MAX_ENTRIES + 1)
    if len(entries) > MAX_ENTRIES:
        outlet.warn_once(f"a store holds over {MAX_ENTRIES:,} entries; only that many are listed")
        return Listing(entries[:MAX_ENTRIES], False)
    return Listing(entries, not isinstance(listed, Partial))
