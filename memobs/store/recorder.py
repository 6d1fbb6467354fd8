"""Events in, rows out: one process's connection, preparer and writer, renewed when they fail."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Mapping, Sequence

from memobs import log
from memobs.errors import MemobsError, StoreBusyError, StoreError
from memobs.events import Event
from memobs.settings import Settings
from memobs.store import open_database
from memobs.store.prepare import Preparer
from memobs.store.records import Record
from memobs.store.writer import Receipt, Writer
from memobs.text.tokens import ESTIMATE, TokenCounter, counter_for

_COUNTER_PATIENCE = 20.0


class Recorder:
    def __init__(self, settings: Settings, writer_id: str, patience: float) -> None:
        self._settings, self._id, self._patience = settings, writer_id, patience
        self._counter = _load_counter(settings)
        self._writer: Writer | None = None
        self._preparer: Preparer | None = None
        self._database_id: str | None = None
        self._events = self._batches = 0
        self._parts: list[list[Record]] | None = None
        self._stored: list[Record] = []
        self._losses: Counter[str] = Counter()

    def record(self, events: Sequence[Event], lost: Mapping[str, int], waiting_since: int) -> list[Record]:
        """Store a batch, and give the records that were new. After `StoreError`, offer it again."""
        try:
            writer, preparer = self._connect()
            if self._parts is None:
                self._parts = [self._prepare(preparer, events)]
            while self._parts:
                self._write_part(writer, self._parts, lost, waiting_since)
        except StoreBusyError:
            raise
        except StoreError:
            self.disconnect()
            raise
        stored, self._stored, self._parts = self._stored, [], None
        return stored

    def take_losses(self) -> Counter[str]:
        losses, self._losses = self._losses, Counter()
        return losses

    def disconnect(self) -> None:
        writer, self._writer = self._writer, None
        if writer is not None:
            writer.db.close()

    def _connect(self) -> tuple[Writer, Preparer]:
        if self._writer is None:
            db = open_database(self._settings.db, create=True, patience=self._patience)
            self._writer = Writer(db, self._settings.max_hits)
        db = self._writer.db
        if self._preparer is None or db.id != self._database_id:
            # Another database has another key, so what was hashed for the last one is of no use.
            self._preparer, self._database_id = Preparer(self._settings, db.hash_key, self._counter), db.id
            self._parts = None
            log.redact = self._preparer.scrubber.redact
        return self._writer, self._preparer

    def _prepare(self, preparer: Preparer, events: Sequence[Event]) -> list[Record]:
        records = []
        for event in events:
            self._events += 1
            try:
                # Ids rise, so that events of one microsecond stay in the order that they were recorded.
                records.append(preparer.prepare(event, f"{self._id}{self._events:010x}"))
            except Exception as error:
                self._losses["internal_error"] += 1
                log.bug(error, "preparing an event")
        return records

    def _write_part(
        self, writer: Writer, parts: list[list[Record]], lost: Mapping[str, int], since: int
    ) -> None:
        """Write the last of *parts*. If a record in it cannot be stored, halve it until that one is alone."""
        part, receipt = parts[-1], Receipt(self._id, self._batches + 1, since)
        try:
            self._stored += writer.write(part, receipt, lost if len(parts) == 1 else None)
        except StoreError:
            raise
        except Exception as error:
            if not part:
                raise
            if len(part) > 1:
                parts[-1:] = [part[len(part) // 2 :], part[: len(part) // 2]]
            else:
                parts[-1] = []
                self._losses["internal_error"] += 1
                log.bug(error, "storing an event")
        else:
            self._batches += 1
            parts.pop()


def _load_counter(settings: Settings) -> TokenCounter:
    if settings.tokens == ESTIMATE or callable(settings.tokens):
        return counter_for(settings.tokens)
    outcome: list[TokenCounter | MemobsError] = []

    def load() -> None:
        try:
            outcome.append(counter_for(settings.tokens))
        except MemobsError as error:
            outcome.append(error)

    # tiktoken downloads its vocabulary with no timeout.
    loader = threading.Thread(target=load, name="memobs-tiktoken", daemon=True)
    try:
        loader.start()
        loader.join(_COUNTER_PATIENCE)
    except RuntimeError:
        load()
    if outcome and isinstance(outcome[0], TokenCounter):
        return outcome[0]
    log.warning(
        f"{outcome[0] if outcome else f'{settings.tokens} did not load in time'}; tokens are estimated"
    )
    return counter_for(ESTIMATE)
