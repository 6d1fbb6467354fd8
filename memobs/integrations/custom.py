"""Any other system, through an adapter."""

from __future__ import annotations

from typing import Any

from memobs.integrations.adapter import Adapter


def adapter(memory: Adapter) -> Adapter:
    return memory


def attach(memory: Adapter, system: str) -> Any:
    raise NotImplementedError
