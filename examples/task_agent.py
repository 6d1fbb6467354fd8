"""Two small memories and an answering function for `memobs eval`. They need no model and no key.

memobs eval run starter --memory examples/task_agent.py:AppendOnly --answer examples/task_agent.py:answer
memobs eval run starter --memory examples/task_agent.py:Updating --answer examples/task_agent.py:answer
"""

import itertools
import re
from collections import defaultdict

DATE = re.compile(r"^\[.*?\] ")
COMMON = {"a", "am", "an", "do", "i", "in", "is", "my", "of", "on", "the", "to", "what", "which", "我的"}
CHANGE = re.compile(r"\bnow\b|现在|改到")
REMOVAL = re.compile(r"no longer|\bforget\b|不再|忘掉", re.IGNORECASE)


def keywords(text: str) -> set[str]:
    """English words, and pairs of Chinese characters."""
    found = re.findall(r"(?=\b([a-z0-9]+)|([一-鿿]{2}))", DATE.sub("", text).lower(), re.ASCII)
    return {word or pair for word, pair in found} - COMMON


class AppendOnly:
    """Keeps every message, and searches by shared words."""

    def __init__(self) -> None:
        self.entries: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self.ids = map(str, itertools.count(1))

    def write(self, text: str, owner: str) -> list[dict[str, str]]:
        id = next(self.ids)
        self.entries[owner][id] = text
        return [{"op": "ADD", "id": id}]

    def recall(self, query: str, owner: str, k: int) -> list[dict[str, str]]:
        asked = keywords(query)
        shared = [(len(asked & keywords(entry["text"])), entry) for entry in self.list(owner)]
        return [entry for count, entry in sorted(shared, key=lambda pair: -pair[0])[:k] if count]

    def delete(self, id: str, owner: str) -> None:
        del self.entries[owner][id]

    def list(self, owner: str) -> list[dict[str, str]]:
        return [{"id": id, "text": text} for id, text in self.entries[owner].items()]


class Updating(AppendOnly):
    """A message that changes or withdraws something removes the entry that is most like it."""

    def write(self, text: str, owner: str) -> list[dict[str, str]]:
        decisions = []
        if CHANGE.search(text) or REMOVAL.search(text):
            for entry in self.recall(text, owner, k=1):
                self.delete(entry["id"], owner)
                decisions.append({"op": "DELETE", "id": entry["id"]})
        return decisions if REMOVAL.search(text) else decisions + super().write(text, owner)


def answer(question: str, memories: list[str]) -> str:
    """Stands in for a model: it repeats what it is given. Yours would put the memories in a prompt."""
    return " ".join(DATE.sub("", memory) for memory in memories) or "I don't know."
