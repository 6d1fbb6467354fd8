"""Simulated users: what is true of them, and what they say."""

from __future__ import annotations

import random
from typing import NamedTuple

TOPICS = {
    "favourite drink": ("oolong tea", "black coffee", "sparkling water", "hot chocolate"),
    "favourite cuisine": ("Thai", "Sichuan", "Lebanese", "Basque"),
    "home city": ("Taipei", "Lisbon", "Nairobi", "Montreal", "Osaka"),
    "allergy": ("walnuts", "shellfish", "penicillin", "pollen"),
    "usual airline": ("the cheapest one", "the national carrier", "any with a direct flight"),
    "seat on flights": ("by the window", "on the aisle", "near the front"),
    "editor": ("Vim", "Emacs", "Helix", "Kate"),
    "main programming language": ("Python", "Rust", "Go", "Kotlin"),
}
PAIRS = (
    ("favourite cuisine", "allergy"),
    ("seat on flights", "home city"),
    ("main programming language", "editor"),
    ("usual airline", "favourite drink"),
)
"""The two topics that a question asks about. The second matches less well, so copies crowd it out first."""
LASTING = frozenset(PAIRS[0] + PAIRS[2])
"""Topics whose value never changes, so that golden cases about them stay true."""

_DEEDS = ("visited the {} museum", "finished a book on {}", "bought a poster of {}", "met an expert on {}")
_SUBJECTS = (
    "ceramics",
    "railways",
    "jazz",
    "glaciers",
    "typography",
    "bees",
    "maps",
    "robotics",
    "opera",
    "tides",
)
_SMALL_TALK = ("Thanks, that helps.", "Good morning!", "Can you make it shorter?", "Sounds good to me.")


class Remark(NamedTuple):
    question: str
    remark: str
    needs: tuple[str, ...]
    """What a good answer must mention."""


class Person:
    def __init__(self, name: str, rng: random.Random) -> None:
        self.name, self._rng = name, rng
        self.facts = {topic: rng.choice(values) for topic, values in TOPICS.items()}
        self._episodes: list[str] = []

    def introduction(self) -> list[str]:
        return [f"My {topic} is {value}." for topic, value in self.facts.items()]

    def speak(self, day: str) -> Remark:
        rng = self._rng
        if self._episodes and rng.random() < 0.2:
            episode = rng.choice(self._episodes[-5:])
            question, needs = f"When did I say I {episode.rpartition(' on ')[0]}?", [episode]
            topics: tuple[str, ...] = ()
        else:
            topics = rng.choice(PAIRS)
            question, needs = ask_about(*topics), [self.facts[t] for t in topics if t in self.facts]
        return Remark(question, self._remark(day, topics), tuple(needs))

    def _remark(self, day: str, asked_about: tuple[str, ...]) -> str:
        rng = self._rng
        luck, topic = rng.random(), rng.choice([topic for topic in TOPICS if topic not in asked_about])
        if luck < 0.28:
            return rng.choice(_SMALL_TALK)
        if luck < 0.53:
            self._episodes.append(f"{rng.choice(_DEEDS).format(rng.choice(_SUBJECTS))} on {day}")
            return f"I {self._episodes[-1]}."
        if topic in self.facts and (luck < 0.8 or topic in LASTING):
            return f"As I said, my {topic} is {self.facts[topic]}."
        if topic in self.facts and luck > 0.96:
            del self.facts[topic]
            return f"Please forget my {topic}."
        self.facts[topic] = rng.choice([value for value in TOPICS[topic] if value != self.facts.get(topic)])
        return f"My {topic} is now {self.facts[topic]}."


def ask_about(first: str, second: str) -> str:
    return f"What is my {first}, and what about my {second}?"
