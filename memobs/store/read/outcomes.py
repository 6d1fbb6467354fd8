"""Putting an outcome with its turn. Feedback often comes later, from code that knows only the turn's id."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from memobs.core.clock import MINUTE
from memobs.core.errors import StoreError
from memobs.core.events import DEFAULT_SYSTEM
from memobs.core.owners import may_be_same
from memobs.core.tags import RELEASE, Tags, merged
from memobs.records.types import OutcomeRecord, Record, Stamp
from memobs.store.engines.conditions import Sql
from memobs.store.engines.database import PAGE, Database
from memobs.store.events.stores import select
from memobs.store.schema.rows import EVENT_TABLES
from memobs.store.write.tally import OVERFLOW

_LONGEST_TURN = 10 * MINUTE
"""An outcome that comes later than this after its turn's last event is dated with that event."""
_DEPLOY_TAGS = (RELEASE, "build", "version")
"""Feedback takes these from its turn, since another release may receive it than earned it."""


class _Seen(NamedTuple):
    """An event of a turn."""

    at: int
    system: str
    owner: str | None
    conversation: str | None
    tags: Tags

    @classmethod
    def of(cls, stamp: Stamp) -> _Seen:
        return cls(stamp.at, stamp.system, stamp.owner, stamp.conversation, stamp.tags)


def with_turns(db: Database, records: Sequence[Record]) -> list[Record]:
    """Give each outcome the system, the owner, the tags and the hour of its turn."""
    wanted = {record.stamp.turn for record in records if type(record) is OutcomeRecord}
    if not wanted:
        return list(records)
    others = [record.stamp for record in records if type(record) is not OutcomeRecord]
    systems, events = {stamp.system for stamp in others}, defaultdict(list)
    for stamp in (stamp for stamp in others if stamp.turn in wanted):
        events[stamp.turn].append(_Seen.of(stamp))
    with suppress(StoreError):  # The write that follows reports a database that is down.
        systems.update(name for (name,) in db.select(["name"], "label_values WHERE label = 'system'"))
        for turn, seen in _stored(db, list(wanted - {None, *(stamp.turn for stamp in others)})):
            events[turn].append(seen)
    events.pop(None, None)
    only = next(iter(systems)) if len(systems) == 1 and OVERFLOW not in systems else DEFAULT_SYSTEM
    completed = list(records)
    for place, record in enumerate(records):
        if type(record) is OutcomeRecord:
            stamp = _in_its_turn(record.stamp, events[record.stamp.turn], only)
            completed[place] = record._replace(stamp=stamp)
            events[stamp.turn] += [_Seen.of(stamp)] if stamp.turn else []
    return completed


def _in_its_turn(stamp: Stamp, events: Sequence[_Seen], only_system: str) -> Stamp:
    """An id may name several turns, so an outcome takes only what all their events agree on."""
    earlier = sorted(
        (event for event in events if _may_share_a_turn(event, stamp)), key=lambda event: event.at
    )
    named = [event.system for event in earlier if event.system != DEFAULT_SYSTEM]
    if stamp.system == DEFAULT_SYSTEM:
        stamp = stamp._replace(system=named[-1] if named else only_system)
    if not (earlier := [event for event in earlier if event.at < stamp.at]):
        return stamp
    last, own = earlier[-1], dict(stamp.tags)
    tags = tuple(sorted(set(last.tags).intersection(*(event.tags for event in earlier))))
    if any(own.get(name, value) != value for name, value in tags if name not in _DEPLOY_TAGS):
        return stamp  # Its own tags show that it is of a new turn with an old id.
    owners, conversations = {event.owner for event in earlier}, {event.conversation for event in earlier}
    if len(owners - {None}) < 2 and len(conversations - {None}) < 2 and stamp.at - last.at >= _LONGEST_TURN:
        stamp = stamp._replace(at=last.at + 1)
    owner = last.owner if len(owners) == 1 else None
    return stamp._replace(owner=stamp.owner or owner, tags=merged(stamp.tags, tags))


def _may_share_a_turn(event: _Seen, stamp: Stamp) -> bool:
    """An id such as ``1`` may name a turn in every conversation."""
    other_owner = event.owner and stamp.owner and not may_be_same(event.owner, stamp.owner)
    return not other_owner and len({event.conversation, stamp.conversation} - {None}) < 2


def _stored(db: Database, turns: list[str | None]) -> Iterator[tuple[str, _Seen]]:
    columns = ["turn", "occurred_at", "system", "owner", "conversation", "tags"]
    for table in EVENT_TABLES:
        for start in range(0, len(turns), PAGE):
            where = Sql.among("turn", turns[start : start + PAGE])
            for turn, *fields, tags in select(db, table, columns, where, ["occurred_at DESC"], 10 * PAGE):
                yield turn, _Seen._make([*fields, tuple(sorted(json.loads(tags or "{}").items()))])
