"""A short hash, for ids and for telling whether a case has changed."""

from __future__ import annotations

import json
from hashlib import sha256


def short_hash(*parts: object) -> str:
    return sha256(json.dumps(parts).encode()).hexdigest()[:12]
