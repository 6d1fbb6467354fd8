"""Turns, which tie the recalls, writes and outcome of one round of inference together."""

from __future__ import annotations

import os
import sys
from collections import deque
from collections.abc import Mapping
from contextvars import ContextVar, Token
from typing import Any, Self
from weakref import WeakSet

from memobs.capture import outlet
from memobs.capture.shapes import name_of, text_of
from memobs.core import clock, settings
from memobs.core.events import HostSpan, Origin, Outcome, Recall
from memobs.core.tags import Tags, read_tags

MAX_HELD = 64
"""Recalls that a turn holds for an assemble step to claim. Beyond it, the oldest is a trace of its own."""

current: ContextVar[Turn | None] = ContextVar("memobs.turn", default=None)

_holding: WeakSet[Turn] = WeakSet()


class Turn:
    """One round of inference. Make it with `turn`."""

    def __init__(
        self, id: str, owner: str | None, conversation: str | None, system: str | None, tags: Tags = ()
    ) -> None:
        self.id = id
        self.owner = owner
        self.conversation = conversation
        self.system = system
        self._tags = tags
        self._held: deque[Recall] = deque()
        self._recalled_from: str | None = None
        self._token: Token[Turn | None] | None = None
        self._sink = outlet.sink_override.get()
        self._abandoned = False
        self._is_recorded = False

    def outcome(self, success: bool | None = None, answer: Any = None) -> None:
        """Record whether the turn did its job, and what the agent answered."""
        try:
            origin = locate(self, clock.now(), self.system or self._recalled_from, None)
            outlet.emit(Outcome(origin, None if success is None else bool(success), text_of(answer)))
        except Exception as error:
            outlet.swallow(error, "recording an outcome")

    def __enter__(self) -> Self:
        self._abandoned = False
        self._token = current.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        token, self._token = self._token, None
        try:
            if token is not None:
                current.reset(token)
        except ValueError:
            # A generator was closed from another task. The context that entered still points here.
            self._abandoned = True
        _release(self)
        if self._tags and not self._is_recorded and not settings.disabled():
            self.outcome()  # As in a hold-out with memory off. Later feedback finds the turn's tags here.

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *exception: object) -> None:
        self.__exit__()

    def __reduce__(self) -> tuple[Any, ...]:
        return Turn, (self.id, self.owner, self.conversation, self.system, self._tags)

    def __del__(self) -> None:
        if self._held:
            _release(self)


def turn(
    id: object = None,
    *,
    owner: object = None,
    conversation: object = None,
    system: str | None = None,
    tags: Mapping[str, object] | None = None,
) -> Turn:
    """Mark one round of inference, in a ``with`` or ``async with`` block.

    What is recorded inside carries the turn's id, conversation and *tags*, and its owner and system
    unless it names others. With no *id*, the turn gets a random one.
    """
    names = name_of(id) or os.urandom(8).hex(), name_of(owner), name_of(conversation), name_of(system)
    return Turn(*names, tags_of(tags))


def tags_of(given: object) -> Tags:
    """Read the caller's tags. If they are not valid, the event is recorded without them."""
    try:
        return () if given is None else read_tags(given)
    except Exception as error:
        reason = error if isinstance(error, ValueError) else type(error).__name__
        outlet.warn_once(f"tags are ignored: {reason}")
        return ()


def active() -> Turn | None:
    found = current.get()
    return None if found is None or found._abandoned else found


def locate(within: Turn | None, at: int, system: str | None, owner: str | None) -> Origin:
    """The origin of something that is happening now, in this turn and the host's current span."""
    span = _host_span() if "opentelemetry.trace" in sys.modules else None
    if within is None:
        return tuple.__new__(Origin, (at, system, owner, None, None, None, span, None, False, ()))
    within._is_recorded = True
    names = system or within.system, owner or within.owner, within.id, within.conversation
    return tuple.__new__(Origin, (at, *names, None, span, None, False, within._tags))


def hold(within: Turn, recall: Recall) -> None:
    """Keep *recall* until an assemble step claims it or the turn ends."""
    note_system(within, recall.origin.system)
    within._held.append(recall)
    _holding.add(within)
    outlet.wake()  # So that the exit hooks are in place even if this turn never ends.
    # Appended first: a task may outlive its turn, which can end on another thread at this very moment.
    _release(within, keep=0 if within._token is None else MAX_HELD)


def note_system(within: Turn, system: str | None) -> None:
    within._recalled_from = system or within._recalled_from


def claim(within: Turn, keep: int = 0) -> list[Recall]:
    recalls = []
    try:
        while len(within._held) > keep:
            recalls.append(within._held.popleft())
    except IndexError:
        pass  # Another thread took the last one.
    return recalls


def release_all() -> None:
    """Record what unfinished turns still hold, because the process is ending."""
    for unfinished in _snapshot():
        _release(unfinished)


def _forget_all() -> None:
    """Drop what turns hold in a forked child: the parent records it."""
    for inherited in _snapshot():
        inherited._held.clear()


def _snapshot() -> list[Turn]:
    while True:
        try:
            return list(_holding)
        except RuntimeError:
            continue  # Another thread added a turn meanwhile.


def _release(within: Turn, keep: int = 0) -> None:
    try:
        for recall in claim(within, keep):
            (within._sink or outlet.sink)(recall)
    except Exception as error:
        outlet.swallow(error, "ending a turn")


def _host_span() -> HostSpan | None:
    # Another thread may be half-way through importing the module.
    current_span = getattr(sys.modules["opentelemetry.trace"], "get_current_span", None)
    context = current_span().get_span_context() if current_span else None
    if context is None or not context.is_valid:
        return None
    state = context.trace_state.to_header() if context.trace_state else ""
    return HostSpan(context.trace_id, context.span_id, int(context.trace_flags), state)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_all)
