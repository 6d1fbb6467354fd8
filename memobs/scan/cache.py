"""Where the scan of a source keeps its verdicts unless it is given a database."""

from __future__ import annotations

from pathlib import Path

import platformdirs


def cache_file() -> Path:
    return platformdirs.user_state_path("memobs") / "scans.db"


def exists(location: str) -> bool:
    """Whether a database's location names a server, or a file that is there."""
    return "://" in location or Path(location).is_file()
