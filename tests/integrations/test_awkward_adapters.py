"""Adapters that do what real systems did: buffer, move between tiers, merge, and cut their listings."""

from collections import defaultdict
from itertools import count

import pytest

import memobs
from memobs.integrations import conformance
from tests.support.servers import eventually
from tests.support.systems import by_turn, verdicts


class Plain:
    def __init__(self):
        self.rows, self._ids = defaultdict(list), count()

    def add(self, owner, text, kind="fact"):
        self.rows[owner].append({"id": f"m{next(self._ids)}", "text": text, "kind": kind})

    def write(self, text, owner):
        self.add(owner, text)

    def recall(self, query, owner, k):
        return self.list(owner)[:k]

    def list(self, owner):
        if owner is None:
            raise NotImplementedError
        return [dict(row) for row in self.shown(self.rows[owner])]

    def shown(self, rows):
        return rows


class Deleting:
    def delete(self, id, owner):
        self.rows[owner] = [row for row in self.rows[owner] if row["id"] != id]


class Buffered(Plain):
    def __init__(self):
        super().__init__()
        self.buffers = defaultdict(list)

    def write(self, text, owner):
        self.buffers[owner].append(text)
        if len(self.buffers[owner]) < 4:
            return {"status": "buffered"}
        for each in self.buffers.pop(owner):
            self.add(owner, each)
        return None


class BufferedAndQueued(Buffered):
    def settle(self, timeout):
        return True


class Tiered(Plain):
    def write(self, text, owner):
        self.add(owner, text, "short")
        if len(short := [row for row in self.rows[owner] if row["kind"] == "short"]) > 2:
            short[0].update(id=f"page-{short[0]['id']}", kind="page")


class TieredWithNoIds(Tiered):
    def shown(self, rows):
        return [row if row["kind"] == "page" else row | {"id": None} for row in rows]


class Merging(Plain):
    """Keeps ten entries. A further text is joined to the oldest, under a new id."""

    def write(self, text, owner):
        rows = self.rows[owner]
        self.add(owner, f"{rows.pop(0)['text']} {text}" if len(rows) == 10 else text)


class TenSlots(Plain):
    def write(self, text, owner):
        if len(rows := self.rows[owner]) < 10:
            self.add(owner, text)
        else:
            rows[next(self._ids) % 10]["text"] = text


def keeping(newest, *bases):
    def write(self, text, owner):
        self.add(owner, text)
        del self.rows[owner][:-newest]

    return type("Evicting", (*bases, Plain), {"write": write})


def showing(shown, *bases):
    return type("Cut", (*bases, Plain), {"shown": lambda self, rows: shown(rows)})


class OneKindCapped(Plain):
    def write(self, text, owner):
        for kind in ("episode", "fact"):
            self.add(owner, text, kind)

    def shown(self, rows):
        return rows[::2][-100:] + rows[1::2]


class SharedIndex(Plain):
    """A new owner's first write makes the index anew."""

    newest = None

    def write(self, text, owner):
        self.newest = self.newest if self.rows[owner] else owner
        self.add(owner, text)

    def recall(self, query, owner, k):
        return super().recall(query, owner, k) if owner == self.newest else self.broken()

    def broken(self):
        return []


class RaisingIndex(SharedIndex):
    def broken(self):
        raise LookupError("no such collection")


class SharedFile(Plain):
    def write(self, text, owner):
        self.rows = defaultdict(list, {owner: self.rows[owner]})
        self.add(owner, text)


@pytest.mark.parametrize("adapter", [Buffered, BufferedAndQueued])
def test_a_buffered_write_is_no_noop(store, adapter):
    memory = memobs.instrument(adapter())
    for n in range(7):
        with memobs.turn(f"t{n}"):
            memory.write(f"Fact {n}", "ana")
        eventually(lambda n=n: verdicts(store).count("ADD") == 4 * (n >= 3))
    assert [each[-1] for each in by_turn(store).values()] == ["ADD"] * 4 + ["pending"] * 3


@pytest.mark.parametrize("adapter", [Tiered, TieredWithNoIds])
def test_a_move_between_tiers_adds_and_deletes_nothing(store, adapter):
    memory = memobs.instrument(native := adapter())
    for n in range(10):
        memory.write(f"Fact {n}", "ana")
    assert sorted(verdicts(store)) == ["ADD"] * 10 + ["UPDATE moved"] * 8
    assert sorted((e.text, e.kind) for e in store.entries if e.live) == [
        (r["text"], r["kind"]) for r in native.list("ana")
    ]
    assert not store.metric("memobs_duplicate_ratio")


def test_a_merge_names_what_it_replaces_and_an_eviction_does_not(store):
    for system, adapter in (("merging", Merging), ("evicting", keeping(10))):
        memory = memobs.instrument(adapter(), system=system)
        for n in range(11):
            memory.write(f"Visited town {n} on day {n + 100}", "ana")
    told = [(d.system, d.op, d.cause, d.replaces) for d in store.decisions if d.cause or d.op != "ADD"]
    assert told == [("merging", "ADD", "merged", ["m0"]), ("evicting", "DELETE", None, [])]


@pytest.mark.parametrize(
    "adapter",
    [
        Plain,
        Buffered,
        BufferedAndQueued,
        Tiered,
        TieredWithNoIds,
        Merging,
        TenSlots,
        keeping(10),
        keeping(50, Deleting),
    ],
)
def test_a_complete_listing_passes_however_short(adapter):
    assert conformance.check(adapter()) == []


@pytest.mark.parametrize(
    ("adapter", "problem"),
    [
        (OneKindCapped, "page limit or a budget"),
        (showing(lambda rows: rows[-47:]), "list gives 47 entries"),
        (showing(lambda rows: rows[:33]), "list gives 33 entries"),
        (showing(lambda rows: rows[-10:], Deleting), "list gives 10 entries"),
        (SharedIndex, "recall found nothing for the first"),
        (RaisingIndex, "the first one's recall raised LookupError"),
        (SharedFile, "changed the first one's entries"),
        (
            type("Stuck", (Plain,), {"write": lambda *_: {"status": "buffered"}}),
            "writes in a row were buffered",
        ),
    ],
)
def test_a_cut_listing_and_owners_who_interfere_are_named(adapter, problem):
    assert problem in "\n".join(conformance.check(adapter()))


def test_a_search_that_leaks_older_owners_entries_is_not_taken_for_a_cut_listing():
    class Unfiltered(Plain):
        def recall(self, query, owner, k):
            return [row for rows in self.rows.values() for row in rows][:k]

    adapter = Unfiltered()
    adapter.write("Lives in Taipei", "ana")
    assert conformance.check(adapter) == ["recall returns another owner's entry: it must filter by owner"]
