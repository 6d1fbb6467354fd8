"""Limiting the listings of a service that counts each request against the user's plan."""

from __future__ import annotations

import time

INTERVAL = 86_400.0
"""Seconds between listings, unless ``inventory_interval`` is set."""
REQUESTS_A_DAY = 10


class Allowance:
    """A listing may overdraw it, and the next then waits until that is made up."""

    def __init__(self) -> None:
        self._spent_until = 0.0

    def spend(self) -> None:
        self._spent_until = max(self._spent_until, time.monotonic()) + INTERVAL / REQUESTS_A_DAY

    def wait(self) -> float:
        """Seconds until another listing is allowed."""
        return max(0.0, self._spent_until - INTERVAL - time.monotonic())
