"""What the integrations share: the recall and the write, each read in a system's own way."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Awaitable, Callable, Iterable
from time import perf_counter
from typing import Any, TypeAlias

from memobs.capture import calls, outlet
from memobs.capture.calls import Call, RecallCall, Site, WriteCall
from memobs.capture.wrappers import Function, wrap
from memobs.events import Decision, Failure, Hit
from memobs.integrations._hooks.inventory import Watch
from memobs.integrations._hooks.proxy import Hook
from memobs.integrations._hooks.sync_async import at_once

Start: TypeAlias = Callable[..., Call | None]
"""Takes a `Site`, then the observed method's arguments, right or wrong. None leaves the call unobserved."""

UNKNOWN = Decision(None, status="unknown")
EMPTY = Decision("NOOP", cause="empty")
SHARED = "(shared)"
"""The owner of entries that have none. Left out, each would be taken for the entry of whoever asked."""


class ReturnedError(Exception):
    """A failure that a system gave as its result."""

    @property
    def failure(self) -> Failure:
        return Failure(type(self).__name__, str(self))


class Search(RecallCall):
    """A search whose result *to_hits* reads."""

    def __init__(
        self, site: Site, query: str | None, owner: str | None, to_hits: Callable[[Any], Iterable[Hit]]
    ) -> None:
        super().__init__(site, query, owner)
        self._to_hits = to_hits
        self._failure: Failure | None = None

    def take(self, result: Any) -> None:
        try:
            self.hits = tuple(self._to_hits(result))
        except ReturnedError as error:
            self._failure = error.failure
        except Exception:
            self.unreadable = True
            warn_moved(self.site)

    def record(self, status: str, latency: float, error: Failure | None) -> None:
        super().record("error" if self._failure else status, latency, self._failure or error)


class DeducedWrite(WriteCall):
    """A write whose decisions are worked out when it ends, from all that was seen while it ran."""

    result: Any = None
    begun = False

    async def before(self) -> None:
        """Read what the write is about to change. Run by `bracketed`; in a plain method it must not wait."""

    async def after(self) -> None:
        """Read what it changed, once `result` is set."""

    def deduce(self, failure: Decision | None) -> list[Decision]:
        """What happened. *failure* stands for the call's exception: include it unless the rest explain it."""
        raise NotImplementedError

    def read(self, result: Any) -> None:
        self.result = result

    def record(self, status: str, latency: float, error: Failure | None) -> None:
        failure = None if error is None else Decision(None, status=status, error=error)
        try:
            self.decisions = self.deduce(failure)
        except ReturnedError as returned:
            self.decisions = [Decision(None, status="error", error=returned.failure)]
        except Exception:
            # The system's own objects are read here, and a new version may have changed any of them.
            warn_moved(self.site)
            self.decisions = [failure or UNKNOWN]
        if self.decisions:
            super().record("ok", latency, None)


class UnseenWrite(DeducedWrite):
    """A write that names none of the entries that it changes. A listing soon after corrects the counts."""

    def __init__(self, watch: Watch, site: Site, /, *_: Any, **__: Any) -> None:
        super().__init__(site, None, None)
        self._watch = watch

    def deduce(self, failure: Decision | None) -> list[Decision]:
        self._watch.changed()
        return [failure or UNKNOWN._replace(cause="bulk")]


def observer(
    watch: Watch, name: str, start: Start, inside: Hook | None = None, request: str = "upsert"
) -> Hook:
    """A hook that records each call of a method. *inside* changes how the method runs within the call."""
    site = Site(name, watch.system, request=request)

    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        call = start(site, *args, **kwargs)
        if call is not None:
            watch.used(call.origin.owner)
            if watch.remote:
                call.origin = call.origin._replace(remote=True)
        return call

    def hook(method: Function) -> Function:
        return wrap(method if inside is None else inside(method), begin)

    return hook


def bracketed(method: Function) -> Function:
    """*method*, between the `before` and `after` of the write that is observing it."""

    async def awaited(write: DeducedWrite, running: Awaitable[Any]) -> Any:
        write.result = await running
        await _quietly(write, write.after)
        return write.result

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        write = _unbracketed()
        if write is None:
            return await method(*args, **kwargs)
        await _quietly(write, write.before)
        return await awaited(write, method(*args, **kwargs))

    def plain(*args: Any, **kwargs: Any) -> Any:
        write = _unbracketed()
        if write is None:
            return method(*args, **kwargs)
        at_once(_quietly(write, write.before))
        result = method(*args, **kwargs)
        if inspect.iscoroutine(result):
            return awaited(write, result)
        write.result = result
        at_once(_quietly(write, write.after))
        return result

    return functools.wraps(method)(coroutine if inspect.iscoroutinefunction(method) else plain)


def _unbracketed() -> DeducedWrite | None:
    # The current call is an outer write, which has begun, if this one is not observed.
    write = calls.current.get()
    if not isinstance(write, DeducedWrite) or write.begun:
        return None
    write.begun = True
    return write


async def _quietly(write: DeducedWrite, step: Callable[[], Awaitable[None]]) -> None:
    """Run a read of memobs's own. It is no part of the write's latency, and its failure is not the host's."""
    started = perf_counter()
    try:
        await step()
    except Exception as error:
        outlet.warn_once(
            f"reading the store around {write.site.name} raised {type(error).__name__}, "
            "so that write is recorded as unknown"
        )
    write.started += perf_counter() - started


def about(hit: Hit, op: str | None, **fields: Any) -> Decision:
    """A decision on the entry *hit*."""
    text: dict[str, Any] = {"before": hit.text} if op == "DELETE" else {"text": hit.text}
    return Decision(op, hit.id, owner=hit.owner, scope=hit.scope, kind=hit.kind)._replace(**text | fields)


def lost(decision: Decision, why: str | Failure) -> Decision:
    """*decision* was made, and never reached the store."""
    error = Failure("LostWrite", why) if isinstance(why, str) else why
    return decision._replace(status="error", cause="lost", error=error)


def unparsable(why: str) -> Decision:
    return Decision(None, status="error", cause="unparsable", error=Failure("UnparsableReply", why))


def never_shown(op: str, text: str | None = None) -> Decision:
    error = Failure("UnknownMemory", "the LLM named a memory that it had not been shown")
    return Decision(op, text=text, status="error", cause="missing", error=error)


def warn_moved(site: Site) -> None:
    outlet.warn_once(
        f"{site.name} does not work as in the versions that memobs was tested with, so what cannot be "
        "seen of it is recorded as unknown; `memobs doctor` lists those versions"
    )
