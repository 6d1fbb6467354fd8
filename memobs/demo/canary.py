"""The same bad release, shipped to a third of the users by a team that answers its page."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

import memobs
from memobs.core import clock
from memobs.core.errors import MemobsError
from memobs.demo.people import Person
from memobs.demo.story import DAYS, Story
from memobs.explain.damage import damage
from memobs.files.config_file import Config
from memobs.health import comparison, findings
from memobs.health.incidents import Incident
from memobs.health.readings import percent
from memobs.store import Database, cleanups, open_database

GOOD, BAD = "v2.3", "v2.4"
_SHIPPED, _ROLLED_BACK, _CLEANED, _END = (24 * day for day in (7, 9, 11, 12))
"""Hours from the start."""


class Step(NamedTuple):
    title: str
    command: str
    result: str


class _Rollout(Story):
    def __init__(self, end: datetime) -> None:
        super().__init__(end + timedelta(days=DAYS, hours=-_END), healthy=True)
        self._hour = 0

    def take_turn(self, person: Person, at: datetime, number: int, **tags: str) -> None:
        on_canary = _SHIPPED <= self._hour < _ROLLED_BACK and self.people.index(person) % 3 == 0
        self.memory.deduplicates = not on_canary
        super().take_turn(person, at, number, release=BAD if on_canary else GOOD)

    def run_until(self, end: int) -> int:
        """Record the hours up to *end*, and give that time."""
        while self._hour < end:
            self.simulate_hour(self._hour, self.start + timedelta(hours=self._hour))
            self._hour += 1
        if not memobs.flush(timeout=60):
            raise MemobsError("the demo could not record its events; see the warning above")
        return self.time_of(end)

    def time_of(self, hour: int) -> int:
        return clock.parse_time(self.start) + hour * clock.HOUR


def steps(end: datetime, location: str) -> Iterator[Step]:
    """Record twelve days into a new database. Each step's result is what memobs makes of them by then."""
    memobs.configure(db=location, endpoint="", events="")
    story = _Rollout(end)
    memobs.record_inventory(story.memory.everything(), at=story.start)
    shipped, now = story.time_of(_SHIPPED), story.run_until(_ROLLED_BACK)
    with open_database(location) as db:
        for page in _pages(db, now):
            fired = min(finding.start for finding in page.findings if finding.severity == "critical")
            after = f"{(fired - shipped) / clock.HOUR:.0f} h after it shipped"
            yield Step("The page", "check", f"{page.checks[0]}, only in {page.segment}, {after}.")
        with db.reading():
            (compared,) = comparison.by_tag(db, Config(), "default", "release", GOOD, shipped, now)
        old, new = (percent(side and side.value) for side in compared.rows[0][3:5])
        verdict = f"{BAD} is {compared.conclusion}: its NOOP ratio is {new}, against {old}."
        yield Step("The cause", "compare --by release", verdict)

        now = story.run_until(_CLEANED)
        still = [f for f in findings.current(db, Config(), now).findings if f.severity == "critical"]
        state = f"{len(still)} critical findings are open" if still else "no critical finding is open"
        yield Step("The rollback", "check", f"Two days later, {state}.")

        with db.reading():
            changed = damage(db, None, 0, now, (("release", BAD),))
        surplus = [each.changed.entry for each in changed if each.action == "delete"]
        cleanups.expect(db, [entry.pk for entry in surplus], now)
        for entry in surplus:
            story.memory.delete(entry.id, entry.owner)
            memobs.record_decision("DELETE", entry.id, owner=entry.owner, at=clock.to_datetime(now))
        pages = len(_pages(db, story.run_until(_END)))
        result = (
            f"{len(surplus)} of the {len(changed)} entries that it wrote are deleted. Pages in all: {pages}."
        )
        yield Step("The clean-up", f"damage --tag release={BAD}", result)
    memobs.shutdown()


def _pages(db: Database, now: int) -> list[Incident]:
    return [each for each in findings.episodes(db, Config(), 0, now).incidents if each.severity == "critical"]
