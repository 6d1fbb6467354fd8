"""Importing what ``module:name`` names."""

from __future__ import annotations

import importlib
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from memobs.core.errors import MemobsError
from memobs.targets.calling import Caller
from memobs.targets.defaults import SET_UP_TIMEOUT


def load_object(spec: str) -> Any:
    """``package.module:name`` from the current directory or the environment, or ``path/file.py:name``."""
    source, _, attribute = spec.strip().rpartition(":")
    if not source or not attribute:
        raise MemobsError(f"{spec!r} does not name a target; write it like myapp.memory:search")
    folder = Path.cwd()
    if source.endswith(".py"):
        if not os.path.isfile(source):
            raise MemobsError(f"cannot load {spec}: there is no file {source}")
        folder, source = Path(source).resolve().parent, Path(source).stem
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    with blaming(spec):
        found = importlib.import_module(source)
        for name in attribute.split("."):
            found = getattr(found, name)
    return found


def call_factory(factory: Callable[[], Any], doing: str) -> Any:
    """What *factory* makes. If it fails, the message begins with *doing*."""
    made = Caller(SET_UP_TIMEOUT).call(factory)
    if made.error:
        raise MemobsError(f"{doing} failed: {made.error}")
    return made.value


@contextmanager
def blaming(spec: str) -> Iterator[None]:
    """Turn a failure in the user's set-up code into one message that says where it happened."""
    try:
        yield
    except (Exception, SystemExit) as error:
        ours = (str(Path(__file__).parent), str(Path(importlib.__file__).parent), "<")
        frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(ours)]
        place = f" (at {frames[-1].filename}:{frames[-1].lineno})" if frames else ""
        raise MemobsError(f"cannot load {spec}: {type(error).__name__}: {error}{place}") from None
