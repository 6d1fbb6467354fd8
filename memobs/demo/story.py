"""Six weeks of an assistant's traffic, recorded through memobs's public functions."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import memobs
from memobs.core.errors import MemobsError
from memobs.demo.memory import Notebook
from memobs.demo.people import LASTING, PAIRS, Person, ask_about
from memobs.golden.cases import Case, GoldenSet

DAYS = 42
BREAKS_ON_DAY = 31
PEOPLE = 60
PROMPT_SLOTS = 3

_CONVERSATIONS_AN_HOUR = 2.4
_TURNS = 6


class Story:
    """The weeks up to *end*. Unless *healthy*, a deploy in the fifth week breaks deduplication."""

    def __init__(self, end: datetime, seed: int = 7, healthy: bool = False) -> None:
        self.start = end - timedelta(days=DAYS)
        self.breaks_at = None if healthy else self.start + timedelta(days=BREAKS_ON_DAY)
        self.memory = Notebook()
        self._rng = random.Random(seed)
        self.people = [Person(f"user-{n:02}", self._rng) for n in range(PEOPLE)]
        self._conversations = 0
        for person in self.people:
            for sentence in person.introduction():
                self.memory.remember(sentence, person.name)

    def days(self) -> Iterator[datetime]:
        """Simulate and store one day at a time, yielding the time at which each ends."""
        memobs.record_inventory(self.memory.everything(), at=self.start)
        for hour in range(DAYS * 24):
            began = self.start + timedelta(hours=hour)
            self.memory.deduplicates = self.breaks_at is None or began < self.breaks_at
            self.simulate_hour(hour, began)
            if hour % 24 == 23:
                end = began + timedelta(minutes=59, seconds=59)
                if hour % (7 * 24) == 7 * 24 - 1:
                    memobs.record_inventory(self.memory.everything(), at=end)
                if not memobs.flush(timeout=60):
                    raise MemobsError("the demo could not record its events; see the warning above")
                yield end

    def golden_set(self) -> GoldenSet:
        """Build two cases for each of twenty people. Each case needs a fact that never changes."""
        return GoldenSet.of(
            "core",
            [
                Case(
                    query=ask_about(first, second),
                    owner=person.name,
                    expected_text=(f"{second} is {person.facts[second]}",),
                )
                for person in self.people[:20]
                for first, second in PAIRS
                if second in LASTING
            ],
        )

    def simulate_hour(self, hour: int, began: datetime) -> None:
        # Days and weekends count from the start, so that the traffic is the same whenever the demo runs.
        busy = (1 + 0.7 * math.cos(hour / 24 * math.tau)) * (0.5 if hour // 24 % 7 >= 5 else 1)
        count = int(_CONVERSATIONS_AN_HOUR * busy + self._rng.random())
        for n in range(count):
            self._conversations += 1
            person = self._rng.choice(self.people)
            for turn in range(_TURNS):
                self.take_turn(person, began + timedelta(minutes=55 * n / count + turn), turn + 1)

    def take_turn(self, person: Person, at: datetime, number: int, **tags: str) -> None:
        conversation = f"c{self._conversations}"
        turn: dict[str, Any] = {
            "owner": person.name,
            "conversation": conversation,
            "turn": f"{conversation}-{number}",
            "tags": tags,
        }
        today = self.start + timedelta(days=(at - self.start).days)
        message = person.speak(f"{today:%B} {today.day}")

        hits = self.memory.search(message.question, person.name)
        injected = hits[:PROMPT_SLOTS]
        memobs.record_recall(message.question, hits, injected=injected, at=at, **turn)
        answer = " ".join(dict.fromkeys(hit["text"].replace("The user's", "Your") for hit in injected))
        success = all(needed in answer for needed in message.needs)
        memobs.record_outcome(success, answer or "I do not know.", at=at + timedelta(seconds=2), **turn)
        for decision in self.memory.remember(message.remark, person.name):
            memobs.record_decision(**decision, at=at + timedelta(seconds=3), **turn)
