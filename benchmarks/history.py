"""A large database for benchmarks, recorded through the real writer: ``python -m benchmarks.history N``.

Turn ``turn-N`` has one trace of ten hits, five of them injected. Three turns in ten also write, and one
in five has an outcome. Owners are ``user-N`` and memories ``m-N``, all numbered from 0.
"""

from __future__ import annotations

import argparse
import random
import tempfile
from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import count, islice
from pathlib import Path

import memobs.store
from memobs.core import clock
from memobs.core.events import Decision, Event, Hit, Origin, Outcome, Recall, Write
from memobs.core.settings import Settings
from memobs.records.prepare import Preparer
from memobs.store import open_database
from memobs.store.writer import Writer
from memobs.text.tokens import counter_for

DAYS = 60
FOLDER = Path(tempfile.gettempdir()) / "memobs-benchmarks"

_HITS, _INJECTED, _TURNS_PER_CONVERSATION, _MAX_OWNERS = 10, 5, 5, 2_000
_KINDS = ("preference", "episode", "fact")
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


def build(traces: int) -> Path:
    """A SQLite file with this many traces over the `DAYS` before it was made. Copy it before changing it.

    It is kept in `FOLDER`, and used again until the tables or this module change.
    """
    recipe = (
        Path(__file__).read_bytes()
        + Path(memobs.store.__path__[0], "schema", "ddl", "sqlite.sql").read_bytes()
    )
    path = FOLDER / f"history-{traces}-{sha256(recipe).hexdigest()[:8]}.db"
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
            unfinished = Path(scratch, path.name)
            record(str(unfinished), events(traces, clock.now()))
            unfinished.replace(path)
    return path


def record(location: str, source: Iterable[Event]) -> None:
    settings, numbered = Settings(), enumerate(source)
    with open_database(location, create=True) as db:
        preparer = Preparer(settings, db.hash_key, counter_for(settings.tokens))
        writer = Writer(db, settings.max_hits)
        while batch := [preparer.prepare(event, f"event-{n:010}") for n, event in islice(numbered, 10_000)]:
            writer.write(batch)


def events(traces: int, end: int, days: float = DAYS) -> Iterator[Event]:
    """The same events for the same arguments, in order of time."""
    chance, ids = random.Random(0), count()
    vocabulary = ["".join(chance.choices(_SYLLABLES, k=chance.randint(1, 4))) for _ in range(3_000)]

    def sentence(words: int) -> str:
        return " ".join(chance.choices(vocabulary, k=words))

    def add(held: list[Hit]) -> Decision:
        new = Hit(f"m-{next(ids)}", sentence(20), None, "user", chance.choice(_KINDS))
        held.append(new)
        return Decision("ADD", new.id, new.text, reason=sentence(5), scope=new.scope, kind=new.kind)

    def decide(held: list[Hit]) -> Decision:
        roll, index = chance.random(), chance.randrange(len(held))
        old = held[index]
        if roll < 0.45:
            return Decision("NOOP", old.id, old.text, cause="duplicate")
        if roll < 0.65:
            held[index] = old._replace(text=sentence(20))
            return Decision("UPDATE", old.id, held[index].text, old.text, sentence(5))
        if roll < 0.75 and len(held) > _HITS:
            del held[index]
            return Decision("DELETE", old.id, before=old.text, cause="superseded")
        return add(held)

    span = round(days * clock.DAY)
    owners: list[list[Hit]] = [[] for _ in range(min(max(traces // 200, 5), _MAX_OWNERS))]
    for n in range(traces):
        at = end - span + n * span // traces
        conversation, turn = divmod(n, _TURNS_PER_CONVERSATION)
        if not turn:
            owner = chance.randrange(len(owners))
        held = owners[owner]
        origin = Origin(at, None, f"user-{owner}", f"turn-{n}", f"conversation-{conversation}")
        if not held:
            yield Write(origin._replace(turn=None), tuple(add(held) for _ in range(_HITS + 2)))
        scores = sorted((chance.random() for _ in range(_HITS)), reverse=True)
        found = chance.sample(held, _HITS)
        hits = tuple(Hit(*hit[:5], score) for hit, score in zip(found, scores, strict=True))
        injected = frozenset(str(hit.id) for hit in hits[:_INJECTED])
        latency = chance.lognormvariate(-3.5, 0.5)
        yield Recall(origin._replace(at=at + 1), sentence(8), hits, latency=latency, injected=injected)
        if chance.random() < 0.3:
            yield Write(origin._replace(at=at + 2), (decide(held),), 10 * latency)
        if chance.random() < 0.2:
            yield Outcome(origin._replace(at=at + 3), chance.random() < 0.85, sentence(25))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Build the database, and print its path.")
    parser.add_argument("traces", type=int)
    print(build(parser.parse_args().traces))
