"""Recording the demo's story, with a nightly golden run and a mark for its deploy."""

from __future__ import annotations

from collections.abc import Iterator

import memobs
from memobs.core import clock
from memobs.demo.story import PROMPT_SLOTS, Story
from memobs.golden.recording import record
from memobs.golden.runner import Runner
from memobs.store import deploys, open_database
from memobs.targets.searching import as_target


def run(story: Story, location: str) -> Iterator[None]:
    """Record *story* into a new database, yielding after each day."""
    memobs.configure(db=location, endpoint="", events="")
    runner, cases = Runner(as_target(story.memory.search), PROMPT_SLOTS), story.golden_set()
    with open_database(location, create=True) as db:
        if story.breaks_at is not None:
            deploys.add(db, deploys.Deploy(clock.parse_time(story.breaks_at), "", "v2.4: faster writes"))
        for night in story.days():
            record(db, runner.run(cases), at=clock.parse_time(night))
            yield
    memobs.shutdown()
