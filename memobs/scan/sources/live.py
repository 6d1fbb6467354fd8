"""A running memory system, or an adapter, as a source. It is only listed and searched."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import partial

from memobs.core.errors import MemobsError
from memobs.core.events import Hit
from memobs.integrations import Partial
from memobs.scan.sources.entries import MAX_ENTRIES, Source
from memobs.targets.calling import Caller
from memobs.targets.loading import Target, fetch
from memobs.text.display import shorten
from memobs.text.redaction import shown_error

_LISTING_TIMEOUT = 600.0


class LiveStore:
    def __init__(self, name: str, target: Target) -> None:
        self._name, self._target = name, target
        self.search_is_read_only = target.search_is_read_only

    def read(self, owners: Sequence[str]) -> Source:
        """List the entries of *owners*, or of everyone if none is named."""
        if self._target.listing is None:
            raise MemobsError(
                f"{self._name} is a search function, which cannot list its entries; "
                "name the memory system itself, or an adapter"
            )
        source, caller = Source("a memory system"), Caller(_LISTING_TIMEOUT)
        for owner in dict.fromkeys(owners) or [None]:
            hits, error, _ = fetch(caller, partial(self._target.listing, owner), MAX_ENTRIES)
            if error and error.startswith("NotImplementedError") and owner is None:
                raise MemobsError(f"{self._name} lists one owner at a time; name each with --owner")
            if error:
                raise MemobsError(f"listing {self._name} failed: {shorten(shown_error(error), 500)}")
            source.entries += [hit._replace(owner=hit.owner or owner) for hit in hits if hit.text is not None]
            if textless := sum(hit.text is None for hit in hits):
                source.notes.append(f"{textless:,} entries were listed with no text, and are left out.")
            if isinstance(hits, Partial) or len(hits) == MAX_ENTRIES:
                source.notes.append(
                    "The listing may have left entries out. Try one owner at a time, with --owner."
                )
        source.entries = list({hit if hit.id else n: hit for n, hit in enumerate(source.entries)}.values())
        # A delete by an id that several entries have would take them all, and one with no id cannot be named.
        ids = Counter((hit.owner, hit.id) for hit in source.entries)
        source.entries = [
            hit if hit.id and ids[hit.owner, hit.id] == 1 else hit._replace(context=str(place))
            for place, hit in enumerate(source.entries)
        ]
        source.notes = list(dict.fromkeys(source.notes))
        return source

    def search(self, query: str, owner: str | None, k: int) -> Sequence[Hit]:
        hits, error, _ = fetch(Caller(), partial(self._target.search, query, owner, k), k)
        if error:
            raise MemobsError(shorten(shown_error(error), 200))
        return list(hits)
