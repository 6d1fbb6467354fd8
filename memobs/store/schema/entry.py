"""The state of one entry. Its events leave it the same in whatever order they are applied."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import TypeAlias

from memobs.store.schema.measures import MATURITY, Measure

Change: TypeAlias = tuple[Measure, int, str, int]
"""A measure, a time, label values and an amount."""

UNLISTED = "unlisted"


@dataclass(slots=True, eq=False)
class Entry:
    """A row of ``memory_entries``, which describes the fields."""

    pk: int
    system: str
    owner: str
    id: str
    first_seen_at: int
    live_since: int
    scope: str | None = None
    kind: str | None = None
    labelled_at: int | None = None
    version: int | None = None
    digest: int | None = None
    gist: int | None = None
    text_at: int | None = None
    secret: bool = False
    duplicate: bool = False
    confirmed: bool = False
    alive_at: int | None = None
    changed_at: int | None = None
    changed_by: str | None = None
    removed_at: int | None = None
    removal: str | None = None
    replaced_by: int | None = None
    recall_count: int = 0
    first_recalled_at: int | None = None
    last_recalled_at: int | None = None
    written_at: int | None = None

    def seen(self, at: int) -> None:
        if at < self.first_seen_at:
            if self.live_since == self.first_seen_at:
                self.live_since = at
            self.first_seen_at = at

    def label(self, at: int | None, scope: str | None, kind: str | None) -> None:
        """Set the scope and kind. A search gives no *at*, and then fills in only what is unknown."""
        if at is not None and (scope or kind) and at >= (self.labelled_at or 0):
            self.scope, self.kind, self.labelled_at = scope or self.scope, kind or self.kind, at
        else:
            self.scope, self.kind = self.scope or scope, self.kind or kind

    def is_latest(self, at: int, event_id: str) -> bool:
        return (at, event_id) >= (self.changed_at or 0, self.changed_by or "")

    def keep(self, at: int, event_id: str) -> None:
        """Note that the entry was written or listed, and so was alive at this time."""
        self.seen(at)
        self.alive_at = max(at, self.alive_at or 0)
        if self.is_latest(at, event_id):
            self.changed_at, self.changed_by = at, event_id
            self.removed_at = self.removal = self.replaced_by = None
        elif self.removed_at is not None and at > self.removed_at:
            self.removed_at = self.changed_at

    def listed_unchanged(self, at: int, with_text: bool, with_labels: bool) -> None:
        self.keep(at, "")
        if with_text:
            self.text_at = max(at, self.text_at or 0)
        if with_labels:
            self.labelled_at = max(at, self.labelled_at or 0)

    def pull_back(self, horizon: int, at: int) -> None:
        """Move any time after *horizon*, which a wrong clock gave, to just before an event that is *at*."""
        if max(self.changed_at or 0, self.live_since, self.last_recalled_at or 0) > horizon:
            before = max(
                [at - 1, *(time for time in (self.first_seen_at, self.live_since) if time <= horizon)]
            )
            for name in _TIMES:
                if (getattr(self, name) or 0) > horizon:
                    setattr(self, name, before)

    def remove(self, at: int, event_id: str, how: str, replaced_by: int | None = None) -> None:
        self.seen(at)
        if self.is_latest(at, event_id):
            self.changed_at, self.changed_by = at, event_id
        elif self.removed_at is None or at < (self.alive_at or 0):
            return  # It has been written since.
        self.removed_at = at if self.removed_at is None else min(at, self.removed_at)
        # A delete that is heard of after a listing missed the entry explains why it was missing.
        if self.removal in (None, UNLISTED):
            self.removal = how
        self.replaced_by = replaced_by or self.replaced_by

    def footprint(self, label: Callable[[str, str | None], str]) -> Iterator[Change]:
        """Everything that the entry's current life adds to the rollups.

        A change to the entry takes its old footprint out and puts the new one in, which is how a
        late event corrects hours that have passed.
        """
        born, removed, recalled = self.live_since, self.removed_at, self.first_recalled_at
        unused_until = (
            removed if recalled is None else recalled if removed is None else min(removed, recalled)
        )
        labels = f"{label('scope', self.scope)}\t{label('kind', self.kind)}"
        yield from _span(Measure.ENTRIES, born, removed, labels)
        yield from _span(Measure.NEVER_RECALLED, born, unused_until)
        yield from _span(Measure.MATURE, born + MATURITY, removed)
        yield from _span(Measure.MATURE_NEVER_RECALLED, born + MATURITY, unused_until)
        if self.secret:
            yield from _span(Measure.SECRETS, born, removed)
        if removed is not None and self.removal == UNLISTED:
            yield Measure.VANISHED, removed, "held" if self.confirmed else "lost", 1


COLUMNS = tuple(field.name for field in fields(Entry))
as_row = attrgetter(*COLUMNS)
_TIMES = [name for name in COLUMNS if name.endswith(("_at", "_since"))]


def _span(measure: Measure, start: int, end: int | None, labels: str = "") -> tuple[Change, ...]:
    if end is None:
        return ((measure, start, labels, 1),)
    return ((measure, start, labels, 1), (measure, end, labels, -1)) if end > start else ()
