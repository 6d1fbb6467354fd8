"""Pickles of instrumented objects name this function, so it must stay here and keep its name."""

from __future__ import annotations

from typing import Any

from memobs.integrations import instrument


def _restore(native: Any, system: str, namespace: Any) -> Any:
    return instrument(native, system, namespace=namespace)
