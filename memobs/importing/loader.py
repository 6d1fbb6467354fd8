"""Storing the good lines of a file, and reporting the rest."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass

from pydantic import ValidationError

from memobs.config import describe
from memobs.errors import MemobsError
from memobs.events import weigh
from memobs.importing.lines import TYPES, AnyLine
from memobs.settings import Settings
from memobs.store import Database
from memobs.store.occurrences import Occurrences
from memobs.store.prepare import Preparer
from memobs.store.records import Record
from memobs.store.writer import Writer
from memobs.text.jsonl import JsonLine
from memobs.text.tokens import counter_for

_BATCH_BYTES = 4 * 2**20


@dataclass
class Summary:
    imported: int = 0
    already_there: int = 0
    bad: int = 0


def load_events(
    db: Database, settings: Settings, lines: Iterable[JsonLine], report: Callable[[int, str], None]
) -> Summary:
    """*report* is given the number of each line that is bad, or that first uses an unknown key."""
    preparer, writer = (
        Preparer(settings, db.hash_key, counter_for(settings.tokens)),
        Writer(db, settings.max_hits),
    )
    summary, ignored, size = Summary(), set[str](), 0
    batch: list[Record] = []

    def store() -> None:
        records, batch[:] = list(batch), []
        new = len(writer.write(records)) if records else 0
        summary.imported += new
        summary.already_there += len(records) - new

    with closing(Occurrences()) as occurrences:
        try:
            for line in lines:
                try:
                    shaped = _validate(line)
                except MemobsError as error:
                    summary.bad += 1
                    report(line.number, str(error))
                    continue
                for key in sorted(set(shaped.model_extra or ()) - ignored)[: 20 - len(ignored)]:
                    ignored.add(key)
                    report(line.number, f"the key {key!r:.40} is not known, and is ignored")
                event = shaped.event()
                content = preparer.scrubber.fingerprint(json.dumps(line.value, sort_keys=True))
                # The line's number leads its id, so that lines of equal time keep the file's order.
                record = preparer.prepare(event, f"line-{line.number:010}-{content[:12]}")
                if record.stamp.fingerprint is None:
                    identity = preparer.scrubber.fingerprint(content, str(occurrences.count(content)))
                    record = record._replace(stamp=record.stamp._replace(fingerprint=identity))
                batch.append(record)
                size += weigh(event)
                if size >= _BATCH_BYTES:
                    size = 0
                    store()
        finally:
            store()  # Also when the file breaks off: what was read is good.
    return summary


def _validate(line: JsonLine) -> AnyLine:
    if line.problem:
        raise MemobsError(line.problem)
    kind = str(line.value.get("type")).strip().lower()
    if kind not in TYPES:
        raise MemobsError(f"type: expected one of {', '.join(TYPES)}, got {line.value.get('type')!r:.40}")
    try:
        return TYPES[kind].model_validate(line.value | {"type": kind})
    except ValidationError as error:
        raise MemobsError(describe(error)) from None
