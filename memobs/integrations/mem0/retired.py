"""Recording, once each, the memories that Mem0 has superseded, merged or let expire by itself."""

from __future__ import annotations

from memobs.capture import outlet
from memobs.core import clock
from memobs.core.events import Hit, Origin, Write
from memobs.integrations.hooks.decisions import decision_on
from memobs.integrations.hooks.listing import MAX_ENTRIES


class Retirements:
    def __init__(self, system: str, sink: outlet.Sink | None, remote: bool) -> None:
        self._system, self._sink, self._remote = system, sink, remote
        self._recorded: set[str] = set()

    def note(self, entry: Hit, cause: str, at: int | None = None) -> None:
        if (key := f"{entry.id}{f':{entry.updated_at}' * (cause == 'evicted')}") in self._recorded:
            return
        if len(self._recorded) >= MAX_ENTRIES:
            self._recorded.clear()
        self._recorded.add(key)  # An entry whose time was extended may expire again.
        # With an id of its own, it counts once however many processes see it.
        origin = Origin(
            at or clock.now(), self._system, entry.owner, event_id=f"retired:{key}", remote=self._remote
        )
        # A listing's own calls are diverted, so this goes to the sink directly.
        (self._sink or outlet.sink)(
            Write(origin, (decision_on(entry, "DELETE", cause=cause, evidence="diff"),))
        )
