"""Dates that a memory system writes in local time, with no offset."""

from __future__ import annotations

from datetime import datetime
from typing import Any


def with_local_offset(value: Any) -> str | None:
    try:
        return datetime.fromisoformat(value).astimezone().isoformat()
    except (TypeError, ValueError, OverflowError):
        return None
