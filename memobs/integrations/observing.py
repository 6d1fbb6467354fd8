"""What the integrations share: the recall and the write, each read in a system's own way."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from memobs.capture import outlet
from memobs.capture.calls import Call, RecallCall, Site, WriteCall
from memobs.capture.wrappers import Function, wrap
from memobs.events import Decision, Failure, Hit
from memobs.integrations.inventory import Watch
from memobs.integrations.proxy import Hook

Start: TypeAlias = Callable[..., Call]
"""Takes a `Site`, then the arguments of the observed method."""

UNKNOWN = Decision(None, status="unknown")


class Search(RecallCall):
    """A search whose result *to_hits* reads."""

    def __init__(
        self, site: Site, query: str | None, owner: str | None, to_hits: Callable[[Any], Iterable[Hit]]
    ) -> None:
        super().__init__(site, query, owner)
        self._to_hits = to_hits

    def take(self, result: Any) -> None:
        try:
            self.hits += self._to_hits(result)
        except Exception:
            self.unreadable = True
            warn_moved(self.site)


class DeducedWrite(WriteCall):
    """A write whose decisions are worked out when it ends, from all that was seen while it ran."""

    result: Any = None

    def deduce(self, failure: Decision | None) -> list[Decision]:
        """What happened. *failure* stands for the call's exception: include it unless the rest explain it."""
        raise NotImplementedError

    def read(self, result: Any) -> None:
        self.result = result

    def record(self, status: str, latency: float, error: Failure | None) -> None:
        failure = None if error is None else Decision(None, status=status, error=error)
        try:
            self.decisions = self.deduce(failure)
        except Exception:
            # The system's own objects are read here, and a new version may have changed any of them.
            warn_moved(self.site)
            self.decisions = [failure or UNKNOWN]
        if self.decisions:
            super().record("ok", latency, None)


def observer(
    watch: Watch, name: str, start: Start, request: str = "upsert", inside: Hook | None = None
) -> Hook:
    """A hook that records each call of a method. *inside* changes how the method runs within the call."""
    site = Site(name, watch.system, request=request)

    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        call = start(site, *args, **kwargs)
        watch.used(call.origin.owner)
        return call

    def hook(method: Function) -> Function:
        return wrap(method if inside is None else inside(method), begin)

    return hook


def about(hit: Hit, op: str | None, **fields: Any) -> Decision:
    """A decision on the entry *hit*."""
    text: dict[str, Any] = {"before": hit.text} if op == "DELETE" else {"text": hit.text}
    return Decision(op, hit.id, owner=hit.owner, scope=hit.scope, kind=hit.kind)._replace(**text | fields)


def warn_moved(site: Site) -> None:
    outlet.warn_once(
        f"{site.name} does not work as in the versions that memobs was tested with, so what cannot be "
        "seen of it is recorded as unknown; `memobs doctor` lists those versions"
    )
