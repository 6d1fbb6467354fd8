"""Storing what is buffered when the host ends its process in a way that skips ``atexit``.

No signal handler is installed, and the exit status stays the host's own.
"""

from __future__ import annotations

import functools
import os
import signal
import sys
from collections.abc import Callable
from typing import Any

_FORKING_HOSTS = ("billiard.pool", "rq.worker")
"""Their children may first import memobs after the fork. Billiard is Celery's prefork pool."""

_imported_in = os.getpid()


def before_abrupt_exit(action: Callable[[], None]) -> None:
    """Run *action* before each of the exits that this process's kind of host makes."""
    if "multiprocessing.util" in sys.modules:
        sys.modules["multiprocessing.util"].Finalize(None, action, exitpriority=-100)
    if "celery.signals" in sys.modules:
        # Celery's parent kills a child as soon as the child says that it is ending. This comes before that.
        sys.modules["celery.signals"].worker_process_shutdown.connect(
            lambda **_: action(), weak=False, dispatch_uid="memobs"
        )
    if os.getpid() != _imported_in or any(host in sys.modules for host in _FORKING_HOSTS):
        # A forked child normally ends this way. In any other process it means "at once".
        _run_before(os, "_exit", action, lambda *_, **__: True)
    if "uvicorn" in sys.modules:
        # After its graceful shutdown, uvicorn restores the default handler and raises the signal again.
        _run_before(signal, "raise_signal", action, lambda number: signal.getsignal(number) is signal.SIG_DFL)


def _run_before(module: Any, name: str, action: Callable[[], None], ends: Callable[..., bool]) -> None:
    original = getattr(module, name)
    if getattr(original, "_memobs_action", None) is action:
        return  # Inherited from the parent.

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> None:
        try:
            if ends(*args, **kwargs):
                action()
        finally:
            original(*args, **kwargs)

    wrapper._memobs_action = action  # type: ignore[attr-defined]
    setattr(module, name, wrapper)
