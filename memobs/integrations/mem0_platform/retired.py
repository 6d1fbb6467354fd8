"""Recording, once each, the memories that the service has superseded or merged in the background."""

from __future__ import annotations

from memobs import clock
from memobs.capture import outlet
from memobs.events import Hit, Origin, Write
from memobs.integrations._hooks.decisions import decision_on
from memobs.integrations._hooks.listing import MAX_ENTRIES


class Retirements:
    def __init__(self, system: str, sink: outlet.Sink | None) -> None:
        self._system, self._sink = system, sink
        self._recorded: set[str | None] = set()

    def note(self, entry: Hit, cause: str, at: int | None = None) -> None:
        if entry.id in self._recorded:
            return
        if len(self._recorded) >= MAX_ENTRIES:
            self._recorded.clear()
        self._recorded.add(entry.id)
        # With an id of its own, it counts once however many processes see it.
        origin = Origin(
            at or clock.now(), self._system, entry.owner, event_id=f"retired:{entry.id}", remote=True
        )
        # A listing's own calls are diverted, so this goes to the sink directly.
        (self._sink or outlet.sink)(
            Write(origin, (decision_on(entry, "DELETE", cause=cause, evidence="diff"),))
        )
