"""Conversations as imported events, made quickly, for tests of who and what moves a check."""

import random

from memobs.core.clock import DAY, HOUR, SECOND
from memobs.core.settings import Settings
from memobs.files.config_file import Config
from memobs.files.jsonl import JsonLine
from memobs.health import findings
from memobs.server.intake.from_file import Loader
from tests.support.simulation import MONDAY


def day(number):
    return MONDAY + round(number * DAY)


def decisions(first, last, per_day, owners, noop=0.65, seed=0, in_turns=True, **fields):
    """Conversations of five decisions, evenly spread from day *first* up to day *last*."""
    rng = random.Random(repr([seed, first, per_day, owners[0], fields]))
    count = round((last - first) * per_day / 5)
    for n in range(count):
        at, owner = day(first + (last - first) * n / count) // SECOND, rng.choice(owners)
        for step in range(5):
            made = {"op": "NOOP", "cause": "empty"} if rng.random() < noop else {"op": "UPDATE"}
            turn = {"turn": f"{at}-{step}"} if in_turns else {}
            yield {"type": "decision", "at": at + step, "owner": owner, **turn, **made, **fields}


def people(count, prefix="u"):
    return [f"{prefix}{n}" for n in range(count)]


def load(store, *streams):
    events = sorted((event for stream in streams for event in stream), key=lambda event: event["at"])
    summary = Loader(store.db, Settings(), print).load(JsonLine(n, event) for n, event in enumerate(events))
    assert not summary.bad


def fired(store, until, config=None):
    """Every finding up to a day, but for the silence that follows the last event."""
    found = findings.episodes(store.db, config or Config(), 0, day(until) + HOUR - 1).findings
    return [finding for finding in found if finding.check != "silence"]


def summary(found):
    return [(finding.check, finding.segment and str(finding.segment)) for finding in found]
