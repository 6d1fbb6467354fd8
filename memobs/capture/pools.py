"""Storing a pool worker's events before its result leaves.

``with multiprocessing.Pool()`` ends by killing its workers, which then run no exit handler. A
SIGTERM handler would save their events too, but a worker stuck in C code could no longer be killed.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any


def before_each_result(action: Callable[[], object]) -> None:
    """In a worker of ``multiprocessing.Pool``, run *action* after each task. Elsewhere, do nothing."""
    # These attributes are private. If they move, workers lose what is buffered when they are killed.
    with suppress(AttributeError, IndexError, KeyError):
        process = sys.modules["multiprocessing.process"].current_process()
        if process._target is not sys.modules["multiprocessing.pool"].worker:
            return
        pipe = process._args[1]._writer
        send = pipe.send_bytes

        def act_then_send(*arguments: Any) -> Any:
            action()
            return send(*arguments)

        pipe.send_bytes = act_then_send
