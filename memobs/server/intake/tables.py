"""Reading a line's memories as one table, which is many times quicker than validating each."""

from __future__ import annotations

from itertools import chain
from typing import Any

from memobs.capture.shapes import plan_for
from memobs.core.events import HitTable

_TEXT, _NAME = frozenset([str]), frozenset([str, type(None)])
_NUMBER, _ANY = frozenset([int, float, type(None)]), frozenset([str, int, float, bool, type(None)])
_STRICT = (_TEXT, _TEXT, _NAME, _NAME, _NAME, _NUMBER, _ANY, _ANY)
"""For each field of a `Hit`, the types that need no conversion and no complaint."""


def table_from_dicts(items: Any) -> HitTable | None:
    """Read a list of dicts with the same keys and the usual types. None if it is anything else."""
    if type(items) is not list or not items or set(map(type, items)) != {dict}:
        return None
    keys = tuple(items[0])
    plan = plan_for(keys) if len(keys) <= 32 and set(map(len, items)) == {len(keys)} else None
    if plan is None:
        return None
    layout, pick = plan
    try:
        values = tuple(chain.from_iterable(map(pick, items)))
    except KeyError:
        return None
    width = len(layout.keys)
    usual = all(
        p < 0 or types.issuperset(map(type, values[p::width]))
        for p, types in zip(layout.places, _STRICT, strict=True)
    )
    return HitTable(layout, values, sum(map(len, values[1::width]))) if usual else None


def table_from_run(table: dict[str, Any]) -> HitTable:
    """Read ``{"keys": [...], "values": [...]}``. Raises `ValueError` if it is not a table of memories."""
    keys, values = table.get("keys"), table.get("values")
    named = type(keys) is list and len(keys) <= 32 and set(map(type, keys)) == _TEXT
    plan = plan_for(tuple(keys)) if named and keys else None
    if plan is None or list(plan[0].keys) != keys:
        raise ValueError(
            "keys must be an id and a text, then any of owner, scope, kind, created_at, updated_at and score"
        )
    width = len(plan[0].keys)
    if type(values) is not list or len(values) % width or not _ANY.issuperset(map(type, values)):
        raise ValueError(f"values must be a list of strings, numbers and nulls, {width} for each memory")
    return HitTable(plan[0], tuple(values), sum(len(text) for text in values[1::width] if type(text) is str))
