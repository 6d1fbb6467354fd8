"""An adapter for Memobase (github.com/memodb-io/memobase).

    memory = memobs.instrument(MemobaseAdapter(MemoBaseClient(api_key, project_url)), system="memobase")

An entry is one slot of a user's profile.
"""

import time
import uuid
from typing import Any

from memobase.core.blob import BlobType, ChatBlob

_NO_BUDGET = 10**9
"""Tokens. By default a profile is cut to 1,000."""


class MemobaseAdapter:
    thread_safe = True  # It is a server.

    def __init__(self, client: Any) -> None:
        self._client = client
        self._written: dict[str | None, Any] = {}

    def write(self, text: str, owner: str | None) -> Any:
        # Memobase extracts nothing until its buffer is full. Flushing it here would change what it stores.
        user = self._written[owner] = self._user(owner)
        user.insert(ChatBlob(messages=[{"role": "user", "content": text}]), sync=True)
        return {"status": "buffered"} if user.buffer(BlobType.chat, "idle") else None

    def settle(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        for owner, user in [*self._written.items()]:
            while user.buffer(BlobType.chat, "processing"):
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.1)
            self._written.pop(owner, None)
        return True

    def recall(self, query: str, owner: str | None, k: int) -> Any:
        """An application is given the profile up to its budget, whatever it asks."""
        return [*map(_entry, self._user(owner).profile())][:k]

    def list(self, owner: str | None) -> Any:
        if owner is None:
            raise NotImplementedError  # A user's UUID does not give their name back.
        return [*map(_entry, self._user(owner).profile(max_token_size=_NO_BUDGET))]

    def delete(self, id: str, owner: str | None) -> None:
        self._user(owner).delete_profile(id)

    def _user(self, owner: str | None) -> Any:
        return self._client.get_or_create_user(str(uuid.uuid5(uuid.NAMESPACE_OID, owner or "")))


def _entry(slot: Any) -> dict[str, Any]:
    return {"id": str(slot.id), "text": slot.describe, "kind": "profile", "updated_at": slot.updated_at}
