"""A small memory that is an adapter. "topic: value" replaces a topic's note, and "topic:" drops it."""

import asyncio


class Notes:
    def __init__(self, **notes):
        self.notes = {("ana", id): text for id, text in notes.items()}
        self.listings = 0

    def write(self, text, owner):
        topic, colon, value = text.partition(":")
        if colon and not value:
            self.notes.pop((owner, topic), None)
        elif text != "small talk":
            self.notes[owner, topic] = text

    def recall(self, query, owner, k):
        words = set(query.lower().split())
        return [note for note in Notes.list(self, owner) if words & set(note["text"].lower().split())][:k]

    def list(self, owner):
        self.listings += 1
        notes = self.notes.copy().items()
        return [{"id": id, "text": text, "owner": who} for (who, id), text in notes if owner in (None, who)]

    def delete(self, id, owner):
        self.notes.pop((owner, id), None)


class AsyncNotes(Notes):
    async def write(self, text, owner):
        await asyncio.sleep(0)
        Notes.write(self, text, owner)

    async def recall(self, query, owner, k):
        return Notes.recall(self, query, owner, k)

    async def list(self, owner):
        self.loop = asyncio.get_running_loop()
        await asyncio.sleep(0)
        return Notes.list(self, owner)

    async def delete(self, id, owner):
        Notes.delete(self, id, owner)


class LateNotes(Notes):
    """Writes wait in a queue until the test lands them."""

    def __init__(self):
        super().__init__()
        self.queue = []

    def write(self, text, owner):
        self.queue.append((text, owner))

    def land(self):
        for text, owner in self.queue:
            Notes.write(self, text, owner)
        self.queue = []

    def settle(self, timeout):
        return not self.queue
