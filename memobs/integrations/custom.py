"""Any other system, through an adapter."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Mapping
from typing import Any

from memobs.capture.calls import RecallCall, Site
from memobs.capture.shapes import name_of, read_decisions, text_of
from memobs.capture.wrappers import Function
from memobs.events import OPS, Decision
from memobs.integrations._hooks.diffing import Differ, Ticket
from memobs.integrations._hooks.inventory import Watch
from memobs.integrations._hooks.listing_lock import lock_of
from memobs.integrations._hooks.observing import EMPTY, UNKNOWN, DeducedWrite, bracketed, observer
from memobs.integrations._hooks.proxy import Hook, Observed
from memobs.integrations._hooks.sync_async import at_once
from memobs.integrations.adapter import Adapter


def adapter(memory: Adapter) -> Adapter:
    return memory


def attach(memory: Adapter, system: str) -> Any:
    gate = None if getattr(memory, "thread_safe", False) is True else lock_of(memory)
    watch = Watch(system, lambda owner: memory.list(owner), inspect.iscoroutinefunction(memory.list), gate)
    name = type(memory).__name__
    differ = Differ(watch, getattr(memory, "settle", None))
    hooks: dict[str, Hook] = {
        "recall": observer(watch, f"{name}.recall", _recall),
        "write": observer(watch, f"{name}.write", _Method(differ).write, bracketed),
        "plant": observer(watch, f"{name}.plant", _Method(differ).write, bracketed, "create"),
        "delete": observer(watch, f"{name}.delete", _Method(differ).delete, bracketed, "delete"),
        "settle": functools.partial(_settling, differ),
    }
    return Observed(memory, system, hooks, gate=gate)


def stated_by(result: Any) -> list[Decision] | None:
    """The decisions in what ``write`` returned, or None if it is something else, such as an id."""
    try:
        if _is_receipt(result[0] if type(result) in (list, tuple) and result else result):
            return None
        decisions = list(read_decisions(result))
    except Exception:
        return None
    return None if decisions and all(each.status == "unknown" for each in decisions) else decisions


def _is_receipt(item: Any) -> bool:
    """An id, or an answer such as ``{"status": "queued"}``, which would be misread as a decision."""
    if isinstance(item, str):
        return (name_of(item) or "").upper() not in (*OPS, "NONE")
    op, event, status = (
        item.get(name) if isinstance(item, Mapping) else getattr(item, name, None)
        for name in ("op", "event", "status")
    )
    return op is None and event is None and name_of(status) not in (None, "error", "cancelled")


def _recall(site: Site, /, query: Any = None, owner: Any = None, *_: Any, **__: Any) -> RecallCall:
    return RecallCall(site, text_of(query), name_of(owner))


class _Method:
    """A method that writes. Once it has stated its decisions, it is spared the listings."""

    def __init__(self, differ: Differ) -> None:
        self.differ = differ
        self.states = False

    def write(self, site: Site, /, text: Any = None, owner: Any = None, *_: Any, **__: Any) -> _Write:
        return _Write(self, site, text_of(text), name_of(owner), None)

    def delete(self, site: Site, /, id: Any = None, owner: Any = None, *_: Any, **__: Any) -> _Write:
        return _Write(self, site, None, name_of(owner), name_of(id))


class _Write(DeducedWrite):
    def __init__(
        self, method: _Method, site: Site, text: str | None, owner: str | None, id: str | None
    ) -> None:
        super().__init__(site, text, owner)
        self._method = method
        self._ticket = None if method.states else Ticket(self, owner, id)

    async def before(self) -> None:
        if self._ticket is not None:
            await self._method.differ.open(self._ticket)

    async def after(self) -> None:
        if self._ticket is not None and not stated_by(self.result):
            await self._method.differ.close(self._ticket)

    def deduce(self, failure: Decision | None) -> list[Decision]:
        ticket, self._ticket = self._ticket, None
        stated = [failure] if failure else stated_by(self.result)
        if failure is None and stated != []:
            self._method.states = stated is not None
        if ticket is not None:
            return self._method.differ.leave(ticket, stated or None)
        return [UNKNOWN] if stated is None else stated or [EMPTY]


def _settling(differ: Differ, settle: Function) -> Function:
    """An application that has waited for the store finds its writes recorded."""

    async def conclude(settled: Any) -> Any:
        with contextlib.suppress(Exception):  # The thread that follows pending writes tries again, and warns.
            if settled:
                await differ.settled()
        return settled

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await conclude(await settle(*args, **kwargs))

    def plain(*args: Any, **kwargs: Any) -> Any:
        settled = settle(*args, **kwargs)
        at_once(conclude(settled is True))
        return settled

    return functools.wraps(settle)(coroutine if inspect.iscoroutinefunction(settle) else plain)
