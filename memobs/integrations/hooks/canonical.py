"""One text for each JSON value, for systems that store structured entries."""

from __future__ import annotations

import json
from typing import Any


def canonical(value: Any) -> str:
    """*value* as JSON with sorted keys, so that it compares equal after a database turns tuples to lists."""
    try:
        return json.dumps(dict(value), ensure_ascii=False, sort_keys=True, default=str)
    except (TypeError, ValueError, RecursionError):
        return repr(value)
