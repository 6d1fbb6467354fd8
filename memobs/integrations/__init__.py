"""Attaching to memory systems: the adapter protocol, and one module per system."""

from __future__ import annotations

from memobs.integrations.adapter import Adapter

__all__ = ["Adapter", "adapter_for"]


def adapter_for(memory: object) -> Adapter | None:
    """An adapter that drives *memory*, or None if it is neither an adapter nor a system that memobs knows."""
    return memory if isinstance(memory, Adapter) else None
